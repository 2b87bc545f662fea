// One player for the whole list, so that two segments never sound at once.
const audio = document.getElementById("audio");
let chosen = null;

for (const button of document.querySelectorAll("[data-audio]")) {
  button.addEventListener("click", () => {
    if (button.classList.contains("playing")) return audio.pause();
    chosen?.classList.remove("playing");
    chosen = button;
    showError("");
    audio.src = button.dataset.audio;
    audio.play().catch(() => {}); // The `error` event reports it.
  });
}

function showError(text) {
  chosen.classList.remove("playing");
  chosen.parentElement.querySelector(".fault").textContent = text;
}

audio.addEventListener("play", () => chosen.classList.add("playing"));
audio.addEventListener("pause", () => chosen.classList.remove("playing"));
audio.addEventListener("error", () => showError(" · cannot be played"));
document.querySelector("#labels [aria-current]")?.scrollIntoView({ block: "nearest" });
