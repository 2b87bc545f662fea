// Plays a recording of any length, by fetching only the seconds that are wanted.
import { httpError } from "./page.js";

const PART_S = 30;

export class Player {
  #audio;
  #part = null; // What the element holds, or is about to.
  #ahead = null; // The part after it, while the recording plays on.
  #onError;

  constructor(audio, { onChange, onError }) {
    [this.#audio, this.#onError] = [audio, onError];
    // `timeupdate` comes four times a second, which is jerky on a span of two.
    const animate = () => {
      onChange();
      if (!audio.paused) requestAnimationFrame(animate);
    };
    audio.addEventListener("play", animate);
    for (const event of ["timeupdate", "pause", "ended"]) audio.addEventListener(event, onChange);
    audio.addEventListener("ended", () => this.#ahead && this.#load(this.#ahead));
  }

  get isPlaying() {
    return !this.#audio.paused;
  }

  // The seconds that have been played without a jump, up to the playhead.
  get played() {
    const { since_s = 0, start_s = 0 } = this.#part ?? {};
    return { start_s: since_s, end_s: start_s + this.#audio.currentTime };
  }

  // With no `end_s`, it plays on to the end of the recording.
  play(recording, start_s, end_s) {
    this.#load(this.#fetch(recording, Math.max(0, Math.min(start_s, recording.duration_s - 0.1)), end_s));
  }

  // From the end of a span, it plays on.
  toggle(recording) {
    if (this.isPlaying) this.#audio.pause();
    else if (this.#audio.getAttribute("src") && !this.#audio.ended) this.#start();
    else this.play(recording, this.played.end_s < recording.duration_s - 0.1 ? this.played.end_s : 0);
  }

  stop() {
    if (this.#audio.src) URL.revokeObjectURL(this.#audio.src);
    this.#part = this.#ahead = null;
    this.#audio.removeAttribute("src");
    this.#audio.load();
  }

  #fetch(recording, start_s, stop_s, since_s = start_s) {
    const end_s = Math.min(stop_s ?? Infinity, start_s + PART_S, recording.duration_s);
    const address = `/recordings/${recording.id}/audio?${new URLSearchParams({ start_s, end_s })}`;
    const blob = fetch(address).then(async (response) => {
      if (!response.ok) throw await httpError(response);
      return response.blob();
    });
    blob.catch(() => {}); // It is reported when the part is due.
    const isLast = end_s >= Math.min(stop_s ?? Infinity, recording.duration_s);
    const next = () => (isLast ? null : this.#fetch(recording, end_s, stop_s, since_s));
    return { start_s, since_s, blob, next };
  }

  async #load(part) {
    this.stop();
    this.#part = part;
    try {
      const blob = await part.blob;
      if (part !== this.#part) return;
      this.#audio.src = URL.createObjectURL(blob);
      this.#ahead = part.next();
      this.#start();
    } catch (error) {
      if (part === this.#part) this.#onError(error);
    }
  }

  #start() {
    this.#audio.play().catch((error) => error.name !== "AbortError" && this.#onError(error));
  }
}
