// Correcting the detections in one's own recordings. The server decides what is asked next, and the
// user may select any other mark, or drag over a span that has none.
import { $, bindButtons, post, showCounts, showStatus } from "./page.js";
import { Player } from "./player.js";
import { Timeline, clockTime, isSame } from "./timeline.js";

const CONTEXT_S = 0.5; // Played on each side of a mark.
const SLACK_S = 0.1;
const POLL_MS = 1000;
const PRESS_PLAY = "Press play to listen.";

let progress = { labels: [], recordings: [] };
let selected = null; // A mark, or a dragged span, which has no label yet.
let heard = "none"; // Or "some", or "all" of the selection.
let sent = 0;
let isAsked, busy, poll;

const player = new Player($("audio"), {
  onChange: refresh,
  onError: (error) =>
    error.name === "NotAllowedError"
      ? showStatus(PRESS_PLAY)
      : showStatus(error.gone ? "This recording is missing, or has changed." : "This audio cannot be played. Replay tries again.", true),
});
const timeline = new Timeline({
  onPress: (seconds) => player.play(timeline.recording, seconds),
  onMark: (span) => act(() => select(span, timeline.marks)),
  onPick: (mark) => act(() => select(mark, timeline.marks)),
});

// One change at a time, and the page moves on only once it is saved.
async function act(change, failed = "") {
  if (busy) return;
  busy = true;
  refresh();
  try {
    showStatus((await change()) ?? "");
  } catch (error) {
    showStatus(`${failed} ${error.message}`.trim(), true);
  }
  busy = false;
  refresh();
}

async function send(address, fields) {
  const number = ++sent;
  const reply = await post(address, fields);
  if (number !== sent) return; // A poll that an answer has overtaken.
  progress = reply;
  const { answered, skipped, left, activity, recordings, faults } = progress;
  showCounts({ answered, ...(skipped && { skipped }), "to go": left });
  $("run").textContent = progress.run;
  $("activity").textContent = activity ? `${activity}…` : "";
  $("faults").replaceChildren(...faults.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  recordings.forEach(({ id, name, duration_s, left }, index) => {
    const option = ($("recordings").options[index] ??= new Option("", id));
    const text = `${name} · ${clockTime(duration_s)} · ${left} to go`;
    if (option.text !== text) Object.assign(option, { text, value: id });
  });
  if (activity) pollLater();
  refresh();
}

// While the server trains or scores. What is selected stays, so that no key answers something else.
async function followBackground() {
  if (busy) return pollLater();
  try {
    await send("/progress");
    if ($("changes").open) await showChanges();
    if (busy || progress.activity) return;
    const isIdle = !selected && isAsked && !player.isPlaying && !$("changes").open;
    if (isIdle && progress.question) return await act(ask);
    const { recording } = timeline;
    const marks = await marksOf(recording.id);
    if (!busy && recording === timeline.recording) show(recording.id, marks, selected);
  } catch {
    pollLater();
  }
}

function pollLater() {
  clearTimeout(poll);
  poll = setTimeout(followBackground, POLL_MS);
}

const marksOf = (recording) => post(`/recordings/${recording}/marks`);

async function ask() {
  if (progress.question) await select(progress.question);
  else await open(timeline.recording?.id ?? progress.recordings[0].id);
  isAsked = true;
}

async function open(recording) {
  show(recording, await marksOf(recording), null);
  isAsked = false;
  player.stop();
}

async function select(span, marks) {
  show(span.recording, marks ?? (await marksOf(span.recording)), span);
  timeline.reveal(span);
  [heard, isAsked] = ["none", isSame(span, progress.question)];
  replay();
}

function show(recording, marks, span) {
  selected = span && (marks.find((mark) => isSame(mark, span)) ?? span);
  timeline.show(progress.recordings.find(({ id }) => id === recording), marks, selected);
  $("recordings").value = recording;
  const isDragged = Boolean(selected && !selected.label);
  $("correct").hidden = $("incorrect").hidden = isDragged;
  $("relabel").firstChild.textContent = isDragged ? "Name this sound" : "Other label";
  $("take-back").hidden = !selected?.answer_id;
  [$("label").textContent, $("detail").textContent] = selected ? describe(selected) : describeNothing();
}

function describe({ label, start_s, end_s, score, is_detected, correct }) {
  const time = `${clockTime(start_s, 1)}–${clockTime(end_s, 1)}`;
  if (!label) return ["A missed sound?", time];
  const found = score ? `score ${score.toFixed(3)}${is_detected ? "" : ", below the threshold"}` : "not detected";
  if (correct === undefined) return [`${label}?`, `${time} · ${found}`];
  return [label, `${time} · ${found}. You said ${correct ? "Correct" : "Incorrect"}.`];
}

function describeNothing() {
  if (progress.question) return ["Listen, or pick a mark", "Next goes back to the questions."];
  if (progress.activity) return ["No questions yet", "More may come as the recordings are scored."];
  if (!progress.answered) return ["Nothing to ask about", "Drag over a sound to teach it."];
  return ["That is all", "Press Train again to use your answers."];
}

const spanOf = ({ recording, start_s, end_s, label }) => ({ recording, start_s, end_s, label });

function replay() {
  const context_s = selected.label ? CONTEXT_S : 0;
  player.play(timeline.recording, selected.start_s - context_s, selected.end_s + context_s);
}

// After a question comes the next. After a mark of the user's own choice, the view stays.
function answer(fields, saved) {
  return act(async () => {
    const span = { ...spanOf(selected), ...fields };
    await send("/answers", span);
    if (isAsked) await ask();
    else show(span.recording, await marksOf(span.recording), { ...span, label: fields.instead ?? span.label });
    return saved;
  }, "Not saved.");
}

function name(label) {
  $("picker").close();
  if (selected.label) answer({ correct: false, instead: label }, `Saved: ${label}, not ${selected.label}`);
  else answer({ label, correct: true }, `Saved as missed: ${label}`);
}

async function skip() {
  const skipped = isAsked && selected;
  if (skipped) await send("/skip", { ...spanOf(skipped), is_skipped: true });
  await ask();
  return skipped ? `Skipped: ${skipped.label}` : "";
}

async function takeBack({ span, answers }) {
  if (answers.length) await send("/take-back", { answer_ids: answers.map((each) => each.answer_id) });
  else await send("/skip", { ...span, is_skipped: false });
  const marks = await marksOf(span.recording);
  const wasDragged = !marks.some((mark) => isSame(mark, span));
  await select(wasDragged ? { ...span, label: undefined } : span, marks);
  const said = answers.map(({ correct, label }) => `${correct ? "Correct" : "Incorrect"} for ${label}`);
  return `Took back ${said.join(" and ") || `Skip for ${span.label}`}.`;
}

function pickLabel() {
  $("typed").value = "";
  listLabels();
  $("picker").showModal();
  if (matchMedia("(hover: hover)").matches) $("typed").focus(); // On a phone, a keyboard would cover them.
}

function listLabels() {
  const typed = $("typed").value.trim();
  const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_]/g, "");
  const choice = (label, textContent = label) => Object.assign(document.createElement("button"), { textContent, onclick: () => name(label) });
  const isTyped = (label) => folded(label) === folded(typed);
  const found = progress.labels.filter((label) => label !== selected.label && folded(label).includes(folded(typed)));
  $("choices").replaceChildren(...found.sort((a, b) => isTyped(b) - isTyped(a)).map((label) => choice(label)));
  if (typed && !progress.labels.some(isTyped)) $("choices").append(choice(typed, `Add “${typed}” as a new label`));
}

async function train() {
  await send("/train");
  $("show-changes").hidden = false;
  await openChanges();
}

async function openChanges() {
  if (player.isPlaying) player.toggle();
  await showChanges();
  $("changes").showModal();
}

// The server has escaped the user's text in it.
async function showChanges() {
  const { activity } = progress;
  const response = activity !== "Training" && (await fetch("/changes"));
  $("outcome").innerHTML = response.ok ? await response.text() : "";
  $("waiting").textContent = activity ? `${activity}… You can close this, and go on answering.` : "";
}

const canAnswer = () => selected?.label && !busy;
const refreshButtons = bindButtons(
  {
    correct: [() => canAnswer() && heard !== "none", () => answer({ correct: true }, `Saved as correct: ${selected.label}`)],
    incorrect: [() => canAnswer() && heard === "all", () => answer({ correct: false }, `Saved as incorrect: ${selected.label}`)],
    relabel: [() => selected && !busy && (heard === "all" || !selected.label), pickLabel],
    skip: [() => (selected || progress.question) && !busy, () => act(skip)],
    undo: [() => progress.last && !busy, () => act(() => takeBack(progress.last), "Not taken back.")],
    "take-back": [() => !busy, () => act(() => takeBack({ span: spanOf(selected), answers: [selected] }), "Not taken back.")],
    play: [() => timeline.recording, () => player.toggle(timeline.recording)],
    replay: [() => selected, () => { timeline.reveal(selected); replay(); }],
    "zoom-in": [() => timeline.canZoom(-1), () => { timeline.zoom(-1); refresh(); }],
    "zoom-out": [() => timeline.canZoom(1), () => { timeline.zoom(1); refresh(); }],
    train: [() => progress.run && progress.activity !== "Training" && !busy, () => act(train)],
    "show-changes": [() => !busy, () => act(openChanges)],
  },
  (step) => {
    const seconds = player.played.end_s + step;
    player.play(timeline.recording, seconds);
    timeline.reveal({ start_s: seconds, end_s: seconds });
  },
);

// Only someone who has heard all of a span can say that a sound is nowhere in it.
function refresh() {
  const { start_s, end_s } = player.played;
  if (selected && heard !== "all" && start_s < end_s && start_s < selected.end_s && end_s > selected.start_s + SLACK_S / 2) {
    heard = start_s <= selected.start_s + SLACK_S && end_s >= selected.end_s - SLACK_S ? "all" : "some";
  }
  if (timeline.recording) timeline.movePlayhead(end_s);
  if (player.isPlaying && $("status").textContent === PRESS_PLAY) showStatus("");
  $("play").classList.toggle("playing", player.isPlaying);
  const skip = isAsked && selected ? "Skip" : "Next";
  if ($("skip").firstChild.textContent !== skip) $("skip").firstChild.textContent = skip;
  refreshButtons();
}

$("recordings").addEventListener("change", ({ target }) => act(() => open(target.value)));
$("changes").addEventListener("close", () => isAsked && !progress.activity && act(ask));
$("typed").addEventListener("input", listLabels);
$("typed").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !$("typed").value.trim()) return;
  event.preventDefault(); // Or it would also press the button that gets the focus back.
  $("choices").firstChild?.click();
});

act(async () => {
  await send("/progress");
  await ask();
}, "Reload the page to try again.");
