"""A folder of one-second tones for each of three labels, a recording of them, and answers on it."""

import numpy as np
import soundfile

PITCHES = {"hum": 220, "whistle": 3000, "chirp": 7000}
RATE = 44_100


def write(folder, clips):
    rng, times, tones = np.random.default_rng(0), np.arange(RATE) / RATE, []
    for take in range(clips // len(PITCHES)):
        for label, hz in PITCHES.items():
            tone = 0.3 * np.sin(2 * np.pi * hz * rng.uniform(1, 1.4) * times)
            tones.append(tone + rng.normal(0, 0.01, RATE))
            (folder / "sounds" / label).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / "sounds" / label / f"{take}.wav", tones[-1], RATE)
    seconds = clips // 10
    soundfile.write(folder / "recording.wav", np.concatenate(tones[:seconds]), RATE)
    answers = (
        f"recording.wav,{s},{s + 1},hum,{'no' if s % 3 else 'yes'}\n" for s in range(seconds)
    )
    (folder / "answers.csv").write_text("".join(["file,start_s,end_s,label,correct\n", *answers]))
    (folder / "workspace").mkdir()
    (folder / "workspace" / "earmark.toml").write_text(
        '[train]\nepochs = 1\n\n[pipeline]\ndataset = "tones"\n'
    )
