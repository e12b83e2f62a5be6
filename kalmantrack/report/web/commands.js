// The commands that cut the recording at the pinned sample or the selected span. `data.command` is already
// quoted for the shell, and a bound contains no character that needs quoting.

const COPY_FEEDBACK_MILLISECONDS = 1500;

// A sample without a valid time is cut with the one before it.
function findTimedSample(index) {
  const previous = samples.elapsedSeconds.subarray(0, index + 1).findLastIndex(Number.isFinite);
  return previous >= 0 ? previous : samples.elapsedSeconds.findIndex(Number.isFinite);
}

// Return the value of a start or end bound that includes the sample `index`, in the unit of `data.boundType`.
function getBound(index, isEnd) {
  if (data.boundType === "distance") {
    const roundingErrorMetres = 0.05;
    const metres = samples.distanceMetres[index];
    return isEnd
      ? Math.ceil(metres + roundingErrorMetres)
      : Math.max(Math.floor(metres - roundingErrorMetres), 0);
  }
  const timed = findTimedSample(index);
  return data.boundType === "time"
    ? samples.unixMilliseconds[timed]
    : Math.max(samples.elapsedSeconds[timed], 0);
}

function formatBound(value) {
  if (value === null) return "";
  if (data.boundType === "distance") return `${value / 1000}km`;
  if (data.boundType === "time") return new Date(value).toISOString().replace(".000Z", "Z");
  return formatDuration(value) + (value % 1 ? (value % 1).toFixed(3).slice(1) : "");
}

// Return START..END for two samples, or null if that is empty. A null sample stands for that end of what the
// page shows, which is an open bound unless the page is cropped.
function formatSpan(first, last) {
  if (data.isCropped) [first, last] = [first ?? 0, last ?? lastSample];
  const start = first === null ? null : getBound(first, false);
  const end = last === null ? null : getBound(last, true);
  if (start !== null && end !== null && start >= end) return null;
  return `${formatBound(start)}..${formatBound(end)}`;
}

// Return the caption and the options of each command that applies to the current state.
function listCommands() {
  const commands = [];
  const addCommand = (caption, option, span) =>
    span && commands.push({ caption, options: `${option} ${span}` });
  if (state.span) {
    const { first, last } = state.span;
    const currentCrop = data.isCropped ? `--crop ${formatSpan(null, null)} ` : "";
    addCommand("Keep only the span", "--crop", formatSpan(first, last));
    if (first > 0 || last < lastSample)
      addCommand("Remove the span", `${currentCrop}--remove`, formatSpan(first, last));
  }
  if (state.pinned !== null && state.pinned > 0 && state.pinned < lastSample) {
    addCommand("Keep up to the pin", "--crop", formatSpan(null, state.pinned));
    addCommand("Keep from the pin on", "--crop", formatSpan(state.pinned, null));
  }
  return commands;
}

function describeSpan({ first, last }) {
  const formatSample = data.axis.isTime
    ? (index) => formatDuration(samples.elapsedSeconds[findTimedSample(index)])
    : (index) => formatQuantity(samples.distanceMetres[index], data.units.distance, 2);
  return `Span: ${formatSample(first)} to ${formatSample(last)}`;
}

function createCommandWords(command) {
  return command.split(/( )/).map((word) => (word === " " ? word : createElement("span", {}, word)));
}

function updateCommands() {
  const hasTarget = state.pinned !== null || state.span !== null;
  const commands = data.boundType ? listCommands() : [];
  getElement("pin-buttons").hidden = state.pinned === null;
  getElement("span-buttons").hidden = state.span === null;
  getElement("span-description").textContent = state.span ? describeSpan(state.span) : "";
  getElement("cutting-hint").hidden = hasTarget;
  getElement("command-note").hidden = !hasTarget || (data.boundType !== null && commands.length === 0);
  getElement("commands").replaceChildren(
    ...commands.flatMap(({ caption, options }) => {
      const code = createElement("code", {}, ...createCommandWords(`${data.command} ${options}`));
      const button = createElement("button", { className: "copy" }, "Copy");
      return [createElement("h3", {}, caption), createElement("div", { className: "command" }, code, button)];
    }),
  );
}

async function copyCommand(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // The clipboard is unavailable over plain HTTP, and a browser may deny it.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), COPY_FEEDBACK_MILLISECONDS);
}
