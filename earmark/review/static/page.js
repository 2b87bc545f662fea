// What the listening pages share: posting to the server, the status line, buttons and keys.
const STEP_S = 5;
const TIMEOUT_MS = 20_000;

export const $ = (id) => document.getElementById(id);

export async function post(address, fields = {}) {
  const response = await fetch(address, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (!response.ok) throw await httpError(response);
  return response.json();
}

export async function httpError(response) {
  return Object.assign(new Error(await response.text()), { gone: response.status === 410 });
}

export function showStatus(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("fault", isError);
}

// Counts by name, as in "3 answered · 9 to go".
export function showCounts(counts) {
  $("count").textContent = Object.entries(counts)
    .map(([what, count]) => `${count.toLocaleString("en")} ${what}`)
    .join(" · ");
}

// `buttons` has, by id, whether each can be used now and what it does. A button's key is its
// `data-key`, and the arrows call `seekBy`. Returns a function that greys out the unusable ones.
export function bindButtons(buttons, seekBy) {
  for (const [id, [usable, act]] of Object.entries(buttons)) {
    $(id).addEventListener("click", () => usable() && act());
  }
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog")) return;
    const step = { ArrowLeft: -STEP_S, ArrowRight: STEP_S }[event.key];
    const button = document.querySelector(`[data-key="${CSS.escape(keyOf(event))}"]`);
    if (!step && !button) return;
    event.preventDefault(); // Or Space would also press whichever answer was clicked last.
    if (step) seekBy(step);
    else if (!event.repeat) button.click();
  });
  return () => {
    for (const [id, [usable]] of Object.entries(buttons)) $(id).setAttribute("aria-disabled", !usable());
  };
}

// The letter that was typed or, on a layout with no Latin letters, the one that QWERTY has there.
function keyOf({ key, code }) {
  const isLatin = /^[ -~]$/.test(key);
  return (!isLatin && code.startsWith("Key") ? code.slice(3) : key).toLowerCase();
}
