"""Feed mutated copies of valid files to the readers and writers, under a timeout and a memory limit.

    python tests/fuzz.py --seconds 300 [--seed 1] [--xml] [additional seed files...]

Any outcome other than a track or a one-line KalmantrackError is a failure, and its input is saved. To also
catch out-of-bounds indices in compiled code, set NUMBA_BOUNDSCHECK=1 and NUMBA_CACHE_DIR to a new directory:
machine code that was cached without the checks would be used as it is.
"""

import argparse
import faulthandler
import gzip
import io
import json
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
lazy import resource  # Unix only; the tests that import this module do not need it

import numpy as np
from fastcrc import crc16
from lxml import etree

from kalmantrack import KalmantrackError, edit, read, smooth
from kalmantrack.formats.xml import scan
from kalmantrack.formats.xml.parse import parse
from kalmantrack.pipeline import render_track
from kalmantrack.track.track import Circle

PROJECT_ROOT = Path(__file__).resolve().parent.parent
CASE_TIMEOUT_S = 60
MEMORY_LIMIT_BYTES = 4 * 2**30
SEED_LINE_COUNT = 80
# Headers and summaries, where one byte matters most, are within this many bytes of a file's ends.
HEADER_BYTES = 600
TOKENS = (
    b"\0" * 40,
    b"\xff" * 40,
    b"\n",
    b",",
    b'"',
    b"<",
    b"&",
    b"-",
    b"e999",
    b"nan",
    b"9" * 30,
    b";",
    b" ",
)
# These keep many documents well-formed when they follow a tag, so that they get past the syntax check.
XML_TOKENS = (
    *(b"<!--", b"-->", b"<![CDATA[", b"]]>", b"<?", b"?>", b"</", b"/>", b">", b"'", b"=", b":", b"\r"),
    *(b"<!-- <trkpt> -->", b"<![CDATA[1<]]>", b"<?a b?>", b"&#49;", b"&amp;", b"&e;", b"]]<!---->>"),
    *(b"<ele/>", b"<a:Time/>", b"<trkpt/>", b"<Trackpoint/>", b"<Position/>", b"<Track/>", b"<Lap/>"),
    *(b'<trkpt lat="47" lon="8"/>', b"</trkseg><trkseg>", b"</Track><Track>", b"<bounds/>", b"<Calories/>"),
    *(b"<!DOCTYPE a>", b'<!DOCTYPE a SYSTEM "a" [<!ELEMENT a ANY>]>', "é".encode()),
)
XML_ELEMENT = re.compile(rb"<([\w:]+)[^<>]*>.*?</\1>", re.DOTALL)
# It has no checksums, which would reject every mutation. The first line only identifies the format.
NMEA_LOG = b"$GPGSV,1,1,00*79\r\n" + b"".join(
    b"$GPGGA,1200%02d,4530.%04d,N,00730.0000,E,1,08,0.9,545.4,M,46.9,M,,\r\n" % (second, 28 * second)
    + b"$GPRMC,1200%02d,A,4530.%04d,N,00730.0000,E,10.0,0.0,010524,,\r\n" % (second, 28 * second)
    for second in range(30)
)


def make_seed_files():
    """Return a valid file of each kind. The last one is gzipped."""
    fit = (PROJECT_ROOT / "sample_data" / "ride.fit").read_bytes()
    gpx_lines = (PROJECT_ROOT / "sample_data" / "run.gpx").read_bytes().splitlines(keepends=True)
    gpx = b"".join(gpx_lines[:SEED_LINE_COUNT] + gpx_lines[-3:])
    tcx = (PROJECT_ROOT / "tests" / "formats" / "xml" / "laps.tcx").read_bytes()
    track = read(io.BytesIO(fit))
    csv = _render_csv_head(track)
    smoothed_csv = _render_csv_head(smooth(track))
    european_csv = csv.replace(b",", b";").replace(b".", b",").replace(b"2024-06-01T", b"01.06.2024 ")
    return [fit, fit + fit, gpx, tcx, csv, smoothed_csv, european_csv, NMEA_LOG, gzip.compress(fit, mtime=0)]


def make_xml_seed_files(seed_files):
    """Return the XML among `seed_files`, and variants with other encodings, prefixes and fewer elements."""
    documents = [data for data in seed_files if data.lstrip().startswith(b"<")]
    variants = []
    for data in documents:
        text = data.decode(errors="replace")
        variants += [
            text.replace("UTF-8", "UTF-16").encode("utf-16"),
            text.replace("UTF-8", "windows-1252").encode("cp1252", errors="replace"),
            re.sub(r"<(/?)(\w+[ >])", r"<\1p:\2", text).encode(),
            re.sub(r"<(ele|AltitudeMeters)>.*?</\1>", "", text, count=10).encode(),
        ]
    return documents * 3 + variants


def make_mutated_file(rng, seed_files):
    data = bytearray(rng.choice(seed_files))
    for _ in range(rng.choice((1, 1, 2, 5, 20))):
        if data.startswith(b"<") and rng.random() < 0.6:
            _apply_xml_mutation(rng, data)
        else:
            _apply_mutation(rng, data, seed_files)
    if data[8:12] == b".FIT" and rng.random() < 0.4:  # a valid CRC bypasses the salvage step
        data[-2:] = crc16.arc(bytes(data[:-2])).to_bytes(2, "little")
    return bytes(data)


def check_scan(data):
    """Scan any bytes. If they are XML that can be read, compare every element's offsets with lxml's tree."""
    vocabulary = scan.build_vocabulary(["trkpt", "Trackpoint"], [["@lat"], ["ele"]])
    scan.scan_nodes(data, vocabulary)
    try:
        document = parse(data)
    except KalmantrackError:
        return
    data, nodes = document.data, scan.scan_nodes(document.data, vocabulary)
    element_nodes = np.flatnonzero(nodes.kind >= scan.ELEMENT)
    element_nodes = [node for node in element_nodes.tolist() if data[nodes.start[node]] == ord("<")]
    node_by_element = dict(zip(document.root.iter(etree.Element), element_nodes, strict=True))
    for element, node in node_by_element.items():
        assert scan.read_name(data, nodes.start[node]).rpartition(":")[2] == etree.QName(element).localname
        assert nodes.parent[node] == node_by_element.get(element.getparent(), 0)
        assert data[nodes.text_start[node] - 1] == data[nodes.end[node] - 1] == ord(">")
        leading_texts = [element.text or ""]
        for child in takewhile(lambda child: not isinstance(child.tag, str), element):
            leading_texts.append(child.tail or "")
        content = b"<a>%b</a>" % data[nodes.text_start[node] : nodes.text_end[node]]
        assert etree.fromstring(content).xpath("string()") == "".join(leading_texts)


def check_input(data):
    """Return whether `data` was read as a track. Raise if it was mishandled."""
    check_scan(data)
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("error", UserWarning)
        try:
            track = read(io.BytesIO(data))
        except KalmantrackError as error:
            assert len(str(error).splitlines()) == 1
            return False
        result = smooth(track)
        _check_edits(result)
        for format in sorted({"gpx", "csv", "geojson", track.format} - {"nmea"}):
            output = render_track(result, format, recompute_totals=len(data) % 2 == 0).data
            if format == "geojson":
                assert len(json.loads(output)["features"]) == len(track.points)
            elif format in ("gpx", "tcx"):
                etree.fromstring(output)
            if format == track.format and format != "csv":
                assert len(read(io.BytesIO(output)).points) == len(track.points)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--xml", action="store_true", help="mutate only GPX and TCX, in several encodings")
    arguments = parser.parse_args()
    seed_files = make_seed_files() + [path.read_bytes() for path in arguments.files]
    if arguments.xml:
        seed_files = make_xml_seed_files(seed_files)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    faulthandler.enable()

    rng = random.Random(arguments.seed)
    deadline = time.monotonic() + arguments.seconds
    case_count = track_count = 0
    failure_locations = set()
    while time.monotonic() < deadline:
        data = make_mutated_file(rng, seed_files)
        case_count += 1
        faulthandler.dump_traceback_later(CASE_TIMEOUT_S, exit=True)
        try:
            track_count += check_input(data)
        except Exception as error:
            location = _get_failure_location(error)
            if location not in failure_locations:
                failure_locations.add(location)
                with tempfile.NamedTemporaryFile(prefix="fuzz-", delete=False) as input_file:
                    input_file.write(data)
                print(f"{input_file.name}: {location}: {error!r}")
    print(f"{case_count} cases, {track_count} read as tracks, {len(failure_locations)} distinct failures")
    return bool(failure_locations)


def _check_edits(result):
    """An edited XML document is not checked again when it is read, so this parses each output."""
    first = result.columns.has_fix.argmax()
    zoned = replace(
        result, hidden_circles=(Circle(result.columns.lat[first], result.columns.lon[first], 10),)
    )
    for track, options in (
        (result, {"crop": "0:00:05.."}),
        (result, {"remove": "0:00:03..0:00:06"}),
        (result, {"shift_time": "+1:00:00"}),
        (zoned, {}),
    ):
        with suppress(KalmantrackError):  # the span may be empty
            edited = edit(track, **options)
            if result.format in ("gpx", "tcx"):
                etree.fromstring(render_track(edited, result.format).data)


def _render_csv_head(track):
    return b"".join(render_track(track, "csv").data.splitlines(keepends=True)[:SEED_LINE_COUNT])


def _apply_mutation(rng, data, seed_files):
    margin = min(len(data), HEADER_BYTES) + 1
    offsets = rng.randrange(len(data) + 1), rng.randrange(margin), len(data) - rng.randrange(margin)
    offset = rng.choice(offsets)
    match rng.randrange(8):
        case 0:
            del data[offset:]
        case 1:
            del data[offset : offset + rng.randrange(1, 200)]
        case 2:
            other_file = rng.choice(seed_files)
            start = rng.randrange(len(other_file))
            data[offset:offset] = other_file[start : start + rng.randrange(1, 2000)]
        case 3:
            data[offset : offset + rng.randrange(3)] = rng.choice(TOKENS)
        case 4:
            data[offset : offset + 30] = rng.randbytes(30)
        case _ if offset < len(data):
            data[offset] ^= 1 << rng.randrange(8)


def _apply_xml_mutation(rng, data):
    """Insert a token, or delete, repeat or empty an element, usually at a tag's boundary."""
    offset = rng.randrange(len(data))
    element = XML_ELEMENT.search(bytes(data), offset)
    match rng.randrange(6):
        case 0:
            data[offset:offset] = rng.choice(XML_TOKENS)
        case 1 if element:
            del data[element.start() : element.end()]
        case 2 if element:
            offset = data.find(b">", rng.randrange(len(data))) + 1
            data[offset:offset] = element[0]
        case 3 if element:
            data[element.start() : element.end()] = element[0].partition(b">")[0] + b"/>"
        case _:
            offset = data.find(b">", offset) + 1
            data[offset:offset] = rng.choice(XML_TOKENS)


def _get_failure_location(error):
    """Return the innermost frame outside third-party code, as path:line."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = [frame for frame in frames if "site-packages" not in frame.filename][-1]
    return f"{frame.filename}:{frame.lineno}"


if __name__ == "__main__":
    sys.exit(main())
