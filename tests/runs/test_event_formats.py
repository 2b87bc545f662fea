import pyarrow as pa

from earmark.runs import event_formats


def events_in(*names, label="dog"):
    same = {"start_s": 1.5, "end_s": 62.25, "label": label, "score": 0.9}
    return pa.Table.from_pylist([{"clip_id": name} | same for name in names])


def test_tabs_and_line_breaks_in_names_and_labels_add_no_field_or_line():
    events = events_in("a\tb\n.wav", label="dog\tbark\r\nfar\u2028off")
    assert list(event_formats.dcase(events)) == ["a b .wav\t1.500\t62.250\tdog bark far off"]
    assert list(event_formats.audacity(events)) == ["1.500\t62.250\tdog bark far off"]


def test_every_file_gets_a_track_of_its_own_inside_the_folder(tmp_path):
    names = ["day/yard.mp4", "a/take.wav", "b/Take.wav", "../../..", "/etc/-x", "é" * 300]
    paths = event_formats.write_tracks(events_in(*names), [*names, "quiet.wav"], tmp_path / "out")

    assert sorted(paths) == sorted((tmp_path / "out").glob("[!.]*"))
    assert len({path.name.casefold() for path in paths}) == 7
    assert [paths[0].name, paths[-1].name] == ["yard.mp4.labels.txt", "quiet.wav.labels.txt"]
    assert [path.read_text() for path in paths] == ["1.500\t62.250\tdog\n"] * 6 + [""]


def test_a_track_is_replaced_only_while_it_is_as_earmark_wrote_it(tmp_path, caplog):
    def write(label):
        [path] = event_formats.write_tracks(events_in("a.wav", label=label), ["a.wav"], tmp_path)
        return path.name

    assert [write("dog"), write("cat")] == ["a.wav.labels.txt"] * 2
    (tmp_path / "a.wav.labels.txt").write_text("1\t2\tmine\n")
    assert [write("owl"), write("hen")] == ["a.wav.labels.new.txt"] * 2
    assert {path.name: path.read_text() for path in tmp_path.glob("*.txt")} == {
        "a.wav.labels.txt": "1\t2\tmine\n",
        "a.wav.labels.new.txt": "1.500\t62.250\then\n",
    }


def test_a_later_file_of_the_same_name_gets_another_track(tmp_path):
    [first], [second] = (
        event_formats.write_tracks(events_in(name, label=name), [name], tmp_path)
        for name in ("a/yard.wav", "b/yard.wav")
    )
    assert [first.read_text()[-11:], second.read_text()[-11:]] == ["a/yard.wav\n", "b/yard.wav\n"]
