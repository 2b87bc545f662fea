// One recording in time: an overview of all of it and, for a few seconds, its spectrogram and marks.
import { $ } from "./page.js";

const VIEWS_S = [5, 10, 20, 40, 80];
const DRAG_PX = 6; // Less than this is a press.
const LETTER_PX = 7.5; // Of a mark's label, about.
const TICK_PX = 52;
const TILE_DELAY_MS = 120; // So that a drag along the overview does not fetch every tile that it passes.
const TILE_S = Number($("spectrogram").dataset.tileS);

export function clockTime(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const isSame = (a, b) => ["recording", "start_s", "end_s", "label"].every((key) => a?.[key] === b?.[key]);

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function kindOf({ correct, is_detected }) {
  if (correct !== undefined) return correct ? "yes" : "no";
  return is_detected ? "detected" : "near";
}

function element(tag, properties = {}, style = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  return made;
}

// Calls `move` with where a drag began and where it is, as shares of the width, and then `end`.
function onDrag(target, move, end = () => {}) {
  let from = null;
  const share = ({ clientX }) => clamp((clientX - target.getBoundingClientRect().left) / target.clientWidth, 0, 1);
  target.addEventListener("pointerdown", (event) => {
    if (event.button || !event.isPrimary) return;
    target.setPointerCapture(event.pointerId);
    from = share(event);
    move(from, from);
  });
  target.addEventListener("pointermove", (event) => from !== null && event.isPrimary && move(from, share(event)));
  for (const type of ["pointerup", "pointercancel"]) {
    target.addEventListener(type, (event) => {
      if (from === null || !event.isPrimary) return;
      end(from, type === "pointerup" ? share(event) : null);
      from = null;
    });
  }
}

export class Timeline {
  recording = null;
  marks = [];
  #selected = null;
  #start_s = 0;
  #playhead_s = 0;
  #zoom = $("spectrogram").clientWidth < 600 ? 1 : 2;
  #tiles = new Map(); // By address.
  #onPick;

  constructor({ onPress, onMark, onPick }) {
    this.#onPick = onPick;
    const at = (share) => Math.min(this.#start_s + share * this.#view_s, this.recording.duration_s);
    const spanOf = (...shares) => {
      const [start_s, end_s] = shares.sort((a, b) => a - b).map((share) => Math.floor(at(share) * 100) / 100);
      const isDrag = (shares[1] - shares[0]) * $("spectrogram").clientWidth >= DRAG_PX && start_s < end_s;
      return isDrag ? { recording: this.recording.id, start_s, end_s } : null;
    };
    onDrag(
      $("spectrogram"),
      (from, to) => this.#drawSelection(spanOf(from, to) ?? this.#selected),
      (from, to) => {
        this.#drawSelection(this.#selected);
        if (to === null) return; // The browser took it for scrolling.
        const span = spanOf(from, to);
        if (span) onMark(span);
        else onPress(at(to));
      },
    );
    onDrag($("overview"), (_, to) => this.#centre(to * this.recording.duration_s));
    $("spectrogram").addEventListener("wheel", (event) => {
      if (Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
      event.preventDefault();
      this.#centre(this.#start_s + this.#view_s * (0.5 + event.deltaX / $("spectrogram").clientWidth));
    });
    new ResizeObserver(() => this.recording && this.#draw()).observe($("spectrogram"));
  }

  get #view_s() {
    return Math.min(VIEWS_S[this.#zoom], this.recording.duration_s);
  }

  show(recording, marks, selected) {
    if (recording.id !== this.recording?.id) this.#start_s = 0;
    Object.assign(this, { recording, marks });
    this.#selected = selected;
    this.#draw();
  }

  // Bring a span into view, unless it is already.
  reveal({ start_s, end_s }) {
    const isInView = start_s >= this.#start_s && end_s <= this.#start_s + this.#view_s;
    if (!isInView) this.#centre(Math.min((start_s + end_s) / 2, start_s + this.#view_s / 2));
  }

  canZoom(step) {
    const isWhole = step > 0 && VIEWS_S[this.#zoom] >= this.recording?.duration_s;
    return Boolean(this.recording && VIEWS_S[this.#zoom + step] && !isWhole);
  }

  zoom(step) {
    const middle = this.#start_s + this.#view_s / 2;
    this.#zoom += step;
    this.#centre(middle);
  }

  // The view turns a page when the playhead runs out of it, but not if the user has moved away.
  movePlayhead(seconds) {
    const end_s = this.#start_s + this.#view_s;
    const ranOut = this.#playhead_s <= end_s && seconds > end_s && seconds - this.#playhead_s < 1;
    this.#playhead_s = seconds;
    if (ranOut) this.#centre(seconds + 0.45 * this.#view_s);
    $("playhead").style.left = this.#place(seconds, seconds).left;
  }

  #centre(seconds) {
    this.#start_s = seconds - this.#view_s / 2;
    this.#draw();
  }

  #place(start_s, end_s) {
    const percent = (seconds) => `${(100 * seconds) / this.#view_s}%`;
    return { left: percent(start_s - this.#start_s), width: percent(end_s - start_s) };
  }

  #draw() {
    this.#start_s = clamp(this.#start_s, 0, this.recording.duration_s - this.#view_s);
    this.#drawOverview();
    this.#drawTiles();
    this.#drawAxis();
    this.#drawMarks();
    this.#drawSelection(this.#selected);
    this.movePlayhead(this.#playhead_s);
  }

  #drawOverview() {
    const [canvas, { duration_s }] = [$("ticks"), this.recording];
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, 10];
    const [pen, scale] = [canvas.getContext("2d"), canvas.width / duration_s];
    for (const [kind, top, height] of [["near", 4, 2], ["detected", 2, 6], ["yes", 0, 10], ["no", 0, 10]]) {
      pen.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${kind}`);
      for (const { start_s, end_s } of this.marks.filter((mark) => kindOf(mark) === kind)) {
        pen.fillRect(start_s * scale, top, Math.max((end_s - start_s) * scale, devicePixelRatio), height);
      }
    }
    $("window").style.left = `min(${(100 * this.#start_s) / duration_s}%, 100% - 6px)`;
    $("window").style.width = `${(100 * this.#view_s) / duration_s}%`;
  }

  #drawTiles() {
    const tiles = new Map();
    for (let tile = Math.floor(this.#start_s / TILE_S); tile * TILE_S < this.#start_s + this.#view_s; tile++) {
      const src = `/recordings/${this.recording.id}/spectrogram?tile=${tile}`;
      const image = this.#tiles.get(src) ?? element("img", { alt: "", onerror: () => this.#tiles.delete(src) });
      if (!this.#tiles.has(src)) setTimeout(() => image.isConnected && (image.src = src), TILE_DELAY_MS);
      Object.assign(image.style, this.#place(tile * TILE_S, (tile + 1) * TILE_S));
      tiles.set(src, image);
    }
    this.#tiles = tiles;
    $("tiles").replaceChildren(...tiles.values());
  }

  #drawAxis() {
    const least_s = (this.#view_s * TICK_PX) / $("axis").clientWidth;
    const step = [1, 2, 5, 10, 20].find((seconds) => seconds >= least_s) ?? 30;
    $("axis").replaceChildren();
    for (let at = Math.ceil(this.#start_s / step) * step; at < this.#start_s + this.#view_s; at += step) {
      $("axis").append(element("span", { textContent: clockTime(at) }, { left: this.#place(at, at).left }));
    }
  }

  // Each goes in the first row that has room for it and its label.
  #drawMarks() {
    const width = $("marks").clientWidth;
    const px = (seconds) => clamp(((seconds - this.#start_s) / this.#view_s) * width, 0, width);
    const rowEnds = [];
    $("marks").replaceChildren();
    for (const mark of this.marks.filter(({ start_s, end_s }) => px(start_s) < px(end_s))) {
      const [kind, from, to] = [kindOf(mark), px(mark.start_s), px(mark.end_s)];
      const textContent = ({ yes: "✓ ", no: "✗ " }[kind] ?? "") + mark.label;
      const needs = Math.min(width, Math.max(to - from, textContent.length * LETTER_PX));
      const left = Math.min(from, width - needs);
      const row = [...rowEnds, 0].findIndex((end) => end <= left);
      rowEnds[row] = left + needs + 2;
      const place = { left: `${left}px`, width: `${needs}px`, top: `calc(${row} * var(--row))` };
      const button = element("button", { textContent, className: kind, onclick: () => this.#onPick(mark) }, place);
      button.append(element("i", {}, { left: `${from - left}px`, width: `${to - from}px` }));
      $("marks").append(button);
      if (isSame(mark, this.#selected)) button.setAttribute("aria-current", "true");
    }
    const current = $("marks").querySelector("[aria-current]");
    $("marks").scrollTop = current ? current.offsetTop - current.offsetHeight : 0;
  }

  #drawSelection(span) {
    $("selection").hidden = !span;
    if (span) Object.assign($("selection").style, this.#place(span.start_s, span.end_s));
  }
}
