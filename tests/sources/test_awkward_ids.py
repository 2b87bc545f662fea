import json

from kit import write_tone

IDS = ["-bc_efghijk", "-BC_efghijk", "-bc_EFGHIJK", "--version__"]


def test_ids_with_dashes_underscores_and_only_case_between_them_each_get_their_own_audio(
    web, fetch, rows, workspace, tmp_path
):
    served = {}
    for number, video in enumerate(IDS):
        served[video] = write_tone(tmp_path / "a.wav", seconds=0.2, seed=number).read_bytes()
        # The suffix is not one that soundfile is given, so the name reaches ffmpeg.
        offer = {"format_id": "140", "ext": "m4a", "vcodec": "none", "path": f"/{number}.wav"}
        page = {"id": video, "title": video, "formats": [offer]}
        web.pages[f"/sandbox/watch/{video}"] = json.dumps(page).encode()
        web.pages[offer["path"]] = served[video]
    assert fetch(*(f"{web.url}/sandbox/watch/{video}" for video in IDS)) == ["ok"] * 4
    paths = {
        item: workspace.root / path for item, path in rows("SELECT item_id, path FROM downloads")
    }
    assert {item: path.read_bytes() for item, path in paths.items()} == served
    assert len({path.name.lower() for path in paths.values()}) == 4
    assert not any(path.name.startswith("-") for path in paths.values())
