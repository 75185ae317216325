import os
from contextlib import closing

import numpy as np
import pytest
from clips import write_clip
from PIL import Image
from scenes import night

from edge_enhance import Enhancer, InputError
from edge_enhance.stream import journal
from edge_enhance.stream.folder_job import enhance_folder
from edge_enhance.stream.settings import Progress, Settings

NAMES = ["A.JPG", "b c.png", "deep/er/夜 [1].TIF", "deep/-x.webp", os.fsdecode(b"latin\xe9.jpeg")]


@pytest.fixture
def survey(tmp_path):
    folder = tmp_path / "survey"
    for seed, name in enumerate(NAMES):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(night(64, 48, seed) // (seed + 1)).save(folder / name)
    return folder


def run(folder, target=None, strength="auto", fixed=False, **settings):
    return enhance_folder(Enhancer(strength=strength), folder, target, Settings(**settings), Progress(), fixed)


def listing(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} - {journal.NAME}


def test_names_and_structure_are_kept_and_strays_skipped(survey):
    write_clip(survey / "deep/clip.MOV")
    for stray in ("deep/clip.SRT", "notes.txt", "._A.JPG", "A.DNG"):
        (survey / stray).write_text("text")
    (survey / "deep/loop").symlink_to(survey)
    summary = run(survey)
    assert listing(survey.with_name("survey.enhanced")) == {*NAMES, "deep/clip.MOV", "deep/clip.SRT"}
    assert not summary.failures
    assert summary.notes == [f"{survey}: other files are skipped: 1 .dng, 1 .txt"]
    assert run(survey).already_done == 6


def test_one_bad_file_is_named_and_the_rest_go_on(survey, cli):
    (survey / "0.jpg").write_bytes((survey / "A.JPG").read_bytes()[:700])
    lines = cli("run", "survey", "-o", "out", status=1)
    assert lines[0].startswith("error: survey/0.jpg: damaged or cut short")
    assert listing(survey.with_name("out")) == set(NAMES)


def test_a_run_skips_only_what_the_same_settings_made(survey, tmp_path):
    out = tmp_path / "out"
    run(survey, out)
    (out / NAMES[0]).unlink()
    (out / ".1.edge-enhance-partial").touch()
    summary = run(survey, out)
    assert (summary.frames, summary.already_done, listing(out)) == (1, 4, set(NAMES))

    made = (out / NAMES[1]).read_bytes()
    assert len(run(survey, out, strength=0.2).failures) == 5
    assert (out / NAMES[1]).read_bytes() == made
    assert run(survey, out, strength=0.2, overwrite=True).frames == 5

    Image.fromarray(night(9, 9)).save(survey / NAMES[1])
    summary = run(survey, out, strength=0.2, overwrite=True)
    assert (summary.frames, summary.already_done) == (1, 4)


def test_a_kill_before_the_last_journal_line_loses_nothing(survey, tmp_path):
    out = tmp_path / "out"
    run(survey, out)
    (out / journal.NAME).write_bytes((out / journal.NAME).read_bytes()[:-20])
    assert run(survey, out).already_done == 5


def test_someone_elses_file_is_not_replaced_or_taken_as_done(survey, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/A.JPG").write_text("mine")
    for _ in range(2):
        assert ["already exists" in line for line in run(survey, tmp_path / "out").failures] == [True]
    assert (tmp_path / "out/A.JPG").read_text() == "mine"


def test_results_inside_the_input_are_not_enhanced_again(survey):
    run(survey, survey / "one")
    run(survey, survey / "two")
    assert listing(survey / "two") == set(NAMES)


def test_the_input_is_never_the_output(survey):
    for target in (survey, survey.parent, survey / "deep"):
        with pytest.raises(InputError, match="input"):
            run(survey, target, overwrite=True)


def test_two_runs_do_not_share_a_folder(survey, tmp_path):
    (tmp_path / "out").mkdir()
    with closing(journal.Journal(tmp_path / "out", "")), pytest.raises(InputError, match="another run"):
        run(survey, tmp_path / "out")


def test_a_fixed_correction_is_the_same_for_the_whole_set(survey, tmp_path):
    run(survey, tmp_path / "out", fixed=True)
    before, after = (
        np.concatenate([np.asarray(Image.open(folder / name)).ravel() for name in NAMES[1:3]])
        for folder in (survey, tmp_path / "out")
    )
    assert len(set(zip(before, after))) == len(set(before))
    assert after.mean() > 5 * before.mean()
    assert run(survey, tmp_path / "out", fixed=True).already_done == 5
