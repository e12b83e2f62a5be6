"""The byte index of points and the editor that splices into it, against lxml on generated documents."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from kalmantrack import ReadError
from kalmantrack.arrays import drop_nan
from kalmantrack.formats.xml import scan
from kalmantrack.formats.xml.editor import Editor
from kalmantrack.formats.xml.parse import parse
from kalmantrack.formats.xml.points import Layout, Points
from kalmantrack.formats.xml.splice import Patches, apply_patches
from tests.fuzz import check_scan

LAYOUT = Layout("trkpt", {"lat": ("@lat",), "ele": ("ele",), "hr": ("hr", "heartRate"), "time": ("time",)})
COMMENTS = ("<!---->", "<!--->-->", "<!-- <trkpt lat='1'> ?> ]]> -->", "<?pi?>", "<?pi <ele>'?\"?>")
TEXTS = ("", "\r\n\t", "é > '\"/", "&lt;ele&gt;", "<![CDATA[</trkpt><!--]]]>", "]]<!---->>")
ATTRIBUTES = ("", ' p:lat="9"', " late='9'", " la = '\"/>'", '\n LAT="é"', ' xmlns:lat="urn:lat"')
CHILD_NAMES = ("ele", "ELE", "el", "elevation", "hr", "heartrate", "extensions", "lat", "trkpts", "élé")


def generate_element(rng, name, content, attributes=""):
    name = rng.choice(("", "", "p:", "ele:")) + name
    start = f"<{name}{rng.choice(ATTRIBUTES)}{attributes}{rng.choice(('', ' ', '\n'))}"
    if not content and rng.random() < 0.5:
        return f"{start}/>"
    return f"{start}>{content}</{name}{rng.choice(('', ' '))}>"


def generate_filler(rng):
    return rng.choice(("", "", "\n ", rng.choice(COMMENTS), rng.choice(TEXTS)))


def generate_number(rng, is_attribute=False):
    text = rng.choice(("", "x", "1e2", " 7 ", "-0.5", "12.250", "47.25196249969303607940673828125"))
    index = rng.randrange(len(text) + 1)
    head, tail = text[:index], text[index:]
    spellings = [text, text, "".join(f"&#{ord(letter)};" for letter in head) + tail]
    if not is_attribute:
        spellings += [f"{head}<![CDATA[{tail}]]>", head + rng.choice(COMMENTS) + tail]
    return rng.choice(spellings)


def generate_children(rng, depth):
    children = ""
    for _ in range(rng.randrange(4 - depth)):
        content = generate_number(rng) + generate_children(rng, depth + 1)
        children += generate_element(rng, rng.choice(CHILD_NAMES), content) + generate_filler(rng)
    return children


def generate_document(rng):
    segments = ""
    for _ in range(rng.randint(1, 3)):
        content = ""
        for _ in range(rng.randrange(5)):
            lat = rng.choice((' lat="{}"', "\tlat = '{}'", "")).format(
                generate_number(rng, is_attribute=True)
            )
            content += generate_element(rng, "trkpt", generate_children(rng, 0), lat) + generate_filler(rng)
            content += generate_children(rng, 2)
        segments += generate_element(rng, "trkseg", content) + generate_children(rng, 2)
    namespaces = 'xmlns="urn:a" xmlns:p="urn:p" xmlns:ele="urn:ele"'
    return f"{rng.choice(COMMENTS)}<gpx {namespaces}>{segments}</gpx>{rng.choice(COMMENTS)}".encode()


def given_documents(test):
    return settings(max_examples=150)(given(st.randoms(use_true_random=True))(test))


def parse_tree(data):
    return etree.fromstring(data, etree.XMLParser(remove_comments=True, remove_pis=True))


def list_points(root):
    return list(root.iter("{*}trkpt"))


def get_local_name(element):
    return etree.QName(element).localname


def find_field(point, field):
    names = [name.lower() for name in LAYOUT.field_names[field]]
    return next((child for child in point.iterdescendants() if get_local_name(child).lower() in names), None)


def read_number(point, field):
    element = find_field(point, field)
    text = point.get("lat") if field == "lat" else None if element is None else element.text
    try:
        return float(text or "nan")
    except ValueError:
        return np.nan


def list_content(root):
    """Return every tag, attribute and leading text, in order and with its depth."""
    return [
        (len(list(node.iterancestors())), node.tag, dict(node.attrib), node.text or "")
        for node in root.iter()
    ]


def open_editor(data):
    return Editor(Points(parse(data).data, LAYOUT))


def draw_mask(rng, length):
    return np.array([rng.random() < 0.5 for _ in range(length)], dtype=bool)


@given_documents
def test_values_and_parents_match_lxml(rng):
    data = generate_document(rng)
    points, expected = Points(parse(data).data, LAYOUT), list_points(parse_tree(data))
    for field in ("lat", "ele", "hr"):
        np.testing.assert_array_equal(
            points.read_numbers(field), [read_number(point, field) for point in expected]
        )
    counts = [len(segment.findall("{*}trkpt")) for segment in parse_tree(data).iter("{*}trkseg")]
    assert [count for _, count in points.parents] == [count for count in counts if count]
    check_scan(data)


@given_documents
def test_written_values_match_the_same_edits_in_lxml(rng):
    data = generate_document(rng)
    editor, root = open_editor(data), parse_tree(data)
    is_written = draw_mask(rng, len(editor.points))
    values = np.where(is_written, np.arange(len(is_written)) + 0.5, np.nan)
    editor.replace_numbers("lat", values)
    editor.replace_numbers("ele", values)
    editor.insert_numbers("ele", values)
    for point, value in zip(list_points(root), values.tolist(), strict=True):
        if np.isnan(value):
            continue
        if "lat" in point.attrib:
            point.set("lat", str(value))
        if find_field(point, "ele") is None:
            point.insert(0, point.makeelement(point.tag.replace("trkpt", "ele")))
        find_field(point, "ele").text = str(value)
    assert list_content(parse_tree(editor.serialize())) == list_content(root)


@given_documents
def test_deletions_match_the_same_edits_in_lxml(rng):
    data = generate_document(rng)
    editor, root = open_editor(data), parse_tree(data)
    is_deleted = draw_mask(rng, len(editor.points))
    editor.replace_numbers("ele", np.where(is_deleted, 1.0, np.nan))  # the deletion overrides these
    editor.insert_numbers("ele", np.where(is_deleted, 1.0, np.nan))
    editor.delete_points(is_deleted)
    editor.delete_values("lat", ~is_deleted)
    editor.delete_comments()
    for point, is_point_deleted in zip(list_points(root), is_deleted, strict=True):
        point.attrib.pop("lat", None)
        if is_point_deleted:
            point.getparent().remove(point)
    output = editor.serialize()
    output_root = parse_tree(output)
    for segment in (*output_root.iter("{*}trkseg"), *root.iter("{*}trkseg")):
        segment.text = None  # lxml deletes more of the text after a point
    assert list_content(output_root) == list_content(root)
    assert not etree.fromstring(output).xpath("//comment()")
    has_points = [segment.find("{*}trkpt") is not None for segment in root.iter("{*}trkseg")]
    assert [segment.find("{*}trkpt") is not None for segment in editor.root.iter("{*}trkseg")] == has_points


@given_documents
def test_unlisted_children_are_deleted_and_named(rng):
    data = generate_document(rng)
    editor, root = open_editor(data), parse_tree(data)
    names = editor.delete_unlisted_children(["ele", "extensions"])
    expected_names = set()
    parents = list_points(root)
    for parent in parents:
        for child in list(parent):
            if get_local_name(child).lower() in ("ele", "extensions"):
                parents.append(child)
            else:
                expected_names.add(get_local_name(child))
                parent.remove(child)
    assert names == sorted(expected_names)
    assert [node.tag for node in parse_tree(editor.serialize()).iter()] == [node.tag for node in root.iter()]


@given_documents
def test_element_edits_give_the_tree_that_the_editor_shows(rng):
    # Without CDATA or comments, lxml and the editor agree on the text that is deleted with an element.
    data = etree.tostring(parse_tree(generate_document(rng)), encoding="UTF-8")
    editor = open_editor(data)
    for element in list(editor.root.iterdescendants()):
        if get_local_name(element) == "trkpt":
            continue
        for value in rng.sample(("1", "<é & \"'>"), rng.randrange(3)):
            editor.set_text(element, value)
            editor.set_attribute(element, rng.choice(("late", "new")), value)
        if len(element) and rng.random() < 0.3:
            editor.rename_element(element, "renamed")
        if rng.random() < 0.2:
            editor.delete_elements([element])
    remaining_latitudes = editor.read_numbers("lat")
    output = parse_tree(editor.serialize())
    latitudes = np.array([read_number(point, "lat") for point in list_points(output)])
    assert drop_nan(remaining_latitudes).tolist() == drop_nan(latitudes).tolist()
    for root in (output, editor.root):
        etree.strip_elements(root, "{*}trkpt")
    assert list_content(output) == list_content(editor.root)


@given_documents
def test_truncated_document_keeps_exactly_its_complete_points(rng):
    data = generate_document(rng)
    truncated = data[: rng.randrange(data.index(b"</gpx>"))]
    all_points = Points(data, LAYOUT)
    complete_count = (all_points.nodes.end[all_points.point_nodes] <= len(truncated)).sum()
    if not complete_count:
        with pytest.raises(ReadError, match="damaged or cut short"):
            parse(truncated)
        return
    salvaged = list_points(parse_tree(parse(truncated).data))
    expected = list_points(parse_tree(data))[:complete_count]
    assert [etree.tostring(point, with_tail=False) for point in salvaged] == [
        etree.tostring(point, with_tail=False) for point in expected
    ]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"<>/!?-[]'\"= a:", "<trkpt", "<!--", "<![CDATA[", "/>", "</"]), max_size=30)
)
def test_scan_stays_in_bounds_on_any_bytes(tokens):
    """Run the scan as plain Python, in which numpy checks every index."""
    data = "".join(tokens).encode()
    table = np.zeros((len(scan.NODE_FIELDS), 8), dtype=np.int32)
    table[scan.ROW, 0] = -1
    compiled_table = table.copy()
    arguments = np.frombuffer(data, np.uint8), *LAYOUT.vocabulary
    assert scan._scan_document.py_func(*arguments, table) == scan._scan_document(*arguments, compiled_table)
    np.testing.assert_array_equal(table, compiled_table)


def test_split_starts_a_segment_only_between_remaining_points():
    points = "".join(f'<trkpt lat="{row}"/>' for row in range(6))
    editor = open_editor(f'<gpx><p:trkseg xmlns:p="urn:p">{points}</p:trkseg></gpx>'.encode())
    editor.split_segments(np.isin(range(6), [1, 3, 5]))
    editor.delete_points(np.isin(range(6), [0, 3, 5]))
    segments = parse_tree(editor.serialize()).findall("{urn:p}trkseg")
    assert [[point.get("lat") for point in segment] for segment in segments] == [["1", "2"], ["4"]]


def test_times_are_mapped_and_siblings_inserted():
    def encode_track(time):
        return f"<gpx><trk><trkpt><time>x</time></trkpt><trkpt><time>{time}</time></trkpt><trkpt/></trk> "

    editor = open_editor(f"{encode_track('2024/5/1 7:00')}</gpx>".encode())
    editor.map_times(lambda times: times + np.timedelta64(1, "h"))
    editor.insert_after(editor.root[0], "<trk/>")
    assert editor.serialize().decode() == f"{encode_track('2024-05-01T08:00:00Z')}<trk/></gpx>"


def test_extensions_are_inserted_into_a_container_that_may_be_missing_or_empty():
    editor = open_editor(b"<gpx><trkpt><c><a/></c></trkpt><trkpt><c/></trkpt><trkpt><a/></trkpt></gpx>")
    editor.insert_extensions("d", "urn:d", np.array([1.0, 2.0, 3.0]), "c")
    assert editor.serialize().replace(b' xmlns="urn:d"', b"") == (
        b"<gpx><trkpt><c><d>1</d><a/></c></trkpt><trkpt><c><d>2</d></c></trkpt>"
        b"<trkpt><a/><c><d>3</d></c></trkpt></gpx>"
    )


@pytest.mark.parametrize("patch", [(-1, 0, ""), (0, 4, ""), (2, 1, ""), (0, 1, "\0")])
def test_invalid_patch_is_rejected(patch):
    with pytest.raises(ValueError, match="patch"):
        apply_patches(b"abc", [Patches.from_tuples([patch])])
