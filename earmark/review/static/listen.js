// The server decides what is asked. This page plays it, and moves on only once an answer is saved.
import { $, bindButtons, httpError, post, showCounts, showStatus } from "./page.js";

const PREFETCH_UP_TO_S = 30; // Shorter audio is fetched ahead. Longer audio is streamed.
const HEARD_AFTER_S = 0.15; // So that a key pressed twice does not answer the next question unheard.
const SLACK_S = 0.1; // A browser's record of what it has played is about this coarse.
const RETRY_MS = 2000; // How often to ask whether missing audio is back.
const PRESS_PLAY = "Press play to listen.";
const CANNOT_PLAY = "This audio cannot be played. Replay tries again, and Skip moves on.";
const CONFIRMATIONS = { correct: "Saved as correct", incorrect: "Saved as incorrect", skip: "Skipped" };
const ANSWERS = { correct: "Correct", incorrect: "Incorrect", skip: "Skip" };

const session = { ...$("task").dataset };
const audio = $("audio"); // Only one: a phone lets an element play once it has been tapped.
const sources = new Map(); // By question, the promise of an address to play.
const heardWhole = new Set(); // Question ids, so that the audio need not be replayed after an undo.
let assignment = { questions: [], last: null };
let current, heard, busy, retry;

async function assign(message = "") {
  try {
    show(await post("/assign", session));
    setStatus(message);
  } catch (error) {
    setStatus(`${error.message} Reload the page to try again.`, true);
  }
}

async function answer(answer) {
  const question = answer === "undo" ? assignment.last : current.id;
  const { undoes } = assignment;
  const said =
    answer === "undo"
      ? `Took back ${ANSWERS[undoes.answer]} for ${undoes.label}. Answer again.`
      : `${CONFIRMATIONS[answer]}: ${current.label}`;
  busy = true;
  refresh();
  try {
    show(await post("/answer", { ...session, question, answer }));
    setStatus(said);
  } catch (error) {
    if (error.gone) await assign(`Not saved. ${error.message}`);
    else setStatus(`Not saved. ${error.message} Please try again.`, true);
  }
  busy = false;
  refresh();
}

function show(next) {
  assignment = next;
  current = assignment.questions[0];
  heard = false;
  audio.pause();
  audio.removeAttribute("src");
  audio.load();
  for (const [id, source] of sources) {
    if (assignment.questions.some((question) => question.id === id)) continue;
    source.then(URL.revokeObjectURL, () => {});
    sources.delete(id);
  }
  const { answered, skipped, unplayable, left } = assignment;
  showCounts({ answered, ...(skipped && { skipped }), "to go": left, ...(unplayable && { "without audio": unplayable }) });
  $("progress").value = left + unplayable ? answered / (answered + left + unplayable) : 1;
  $("label").textContent = current?.label ?? "";
  $("asking").hidden = !current;
  $("finished").hidden = Boolean(current || unplayable);
  $("missing").hidden = Boolean(current || !unplayable);
  clearTimeout(retry);
  if (!$("missing").hidden) retry = setTimeout(assign, RETRY_MS);
  if (current) play();
  for (const question of assignment.questions) sourceOf(question).catch(() => {});
  refresh();
}

function sourceOf({ id, seconds }) {
  if (!sources.has(id)) {
    const address = `/audio/${id}`;
    const whole = seconds <= PREFETCH_UP_TO_S;
    // Asking for two bytes of a long clip has the server cut it, ready for when it is due.
    const source = fetch(address, { headers: whole ? {} : { Range: "bytes=0-1" } }).then(async (response) => {
      if (!response.ok) throw await httpError(response);
      return whole ? URL.createObjectURL(await response.blob()) : address;
    });
    source.catch(() => sources.delete(id));
    sources.set(id, source);
  }
  return sources.get(id);
}

async function play() {
  const asked = current;
  try {
    if (!audio.getAttribute("src") || audio.error) {
      const source = await sourceOf(asked);
      if (asked !== current) return;
      audio.src = source;
    }
    await audio.play();
  } catch (error) {
    if (asked !== current || error.name === "AbortError") return;
    if (error.name === "NotAllowedError") setStatus(PRESS_PLAY);
    else if (error.gone) assign("A recording is no longer there, and was skipped.");
    else setStatus(CANNOT_PLAY, true);
  }
}

// From the end, Play goes back to what was skipped.
function resume() {
  if (audio.ended) audio.currentTime = unplayed()[0]?.from ?? 0;
  play();
}

// The stretches of the audio that have not been played. Seeking past one does not play it.
function unplayed() {
  const { played } = audio;
  const stretches = Array.from({ length: played.length + 1 }, (_, n) => ({
    from: n ? played.end(n - 1) : 0,
    to: n < played.length ? played.start(n) : audio.duration || current.seconds,
  }));
  return stretches.filter(({ from, to }) => to - from > SLACK_S);
}

// Only someone who has heard all of the audio can say that a sound is nowhere in it.
function showUnheard() {
  const [first] = unplayed();
  if (!first && audio.played.length) heardWhole.add(current.id);
  const isHeard = heardWhole.has(current.id);
  const skipped = !isHeard && first?.to <= audio.currentTime;
  const rule = "Incorrect is available once you have heard all the audio.";
  let text = `Answer Correct as soon as you hear the sound. ${rule}`;
  if (isHeard) text = "You have heard all the audio.";
  if (skipped) {
    const how = audio.ended ? "Press play to hear that part." : "";
    text = `You skipped ${clockTime(first.from)} to ${clockTime(first.to)}. ${rule} ${how}`;
  }
  $("unheard").textContent = text;
  $("unheard").classList.toggle("skipped", skipped);
}

function setStatus(text, isError = false) {
  showStatus(text, isError);
  refresh();
}

function clockTime(seconds) {
  if (current.seconds < 10) return seconds.toFixed(1);
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

// Each button: whether it can be used now, and what it does.
const BUTTONS = {
  correct: [() => current && heard && !busy, () => answer("correct")],
  incorrect: [() => current && heard && heardWhole.has(current.id) && !busy, () => answer("incorrect")],
  skip: [() => current && !busy, () => answer("skip")],
  undo: [() => assignment.last && !busy, () => answer("undo")],
  play: [() => current, () => (audio.paused || audio.error ? resume() : audio.pause())],
  replay: [() => current, () => { audio.currentTime = 0; play(); }],
};
const refreshButtons = bindButtons(BUTTONS, (step) => (audio.currentTime += step));

function refresh() {
  heard ||= audio.currentTime >= HEARD_AFTER_S || audio.ended;
  if (current) showUnheard();
  refreshButtons();
  $("play").classList.toggle("playing", !audio.paused);
  if (!current) return;
  const unit = current.seconds < 10 ? " s" : "";
  const length = `${clockTime(Math.min(audio.currentTime, current.seconds))} / ${clockTime(current.seconds)}`;
  const loading = !audio.getAttribute("src") && !$("status").classList.contains("fault");
  $("time").textContent = loading ? "Loading…" : length + unit;
  $("seek").max = audio.duration || current.seconds;
  $("seek").value = audio.currentTime;
}

// `timeupdate` comes four times a second, which is jerky on a segment of two.
function animate() {
  refresh();
  if (!audio.paused) requestAnimationFrame(animate);
}

for (const event of ["loadedmetadata", "timeupdate", "pause", "ended"]) {
  audio.addEventListener(event, refresh);
}
audio.addEventListener("play", animate);
audio.addEventListener("playing", () => [PRESS_PLAY, CANNOT_PLAY].includes($("status").textContent) && setStatus(""));
audio.addEventListener("error", () => setStatus(CANNOT_PLAY, true));
$("seek").addEventListener("input", () => (audio.currentTime = $("seek").value));

refresh();
assign();
