"""A page whose problems lie in a folder beside it, and a history's page."""

import shutil
from pathlib import Path

import pytest

import graft
from graft.analyses import publish
from graft.analyses.browser import parts
from graft.store.page_files import PAGE_FOLDER
from tests.support.browser import launched
from tests.support.helpers import no_figures, write_jsonl
from tests.support.planted import imported

LONG = " ".join(f"word{index}" for index in range(5_000))
RIGHT = {"learned": [0, 0, 0, 2, 8, 8, 7], "forgotten": [0, 8, 8, 8, 0, 0, 0], "never": [0] * 7, "always": [8] * 7}


@pytest.fixture(scope="module", autouse=True)
def small_limits():
    with no_figures(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(publish, "MOST_BYTES_INSIDE", 5_000)
        patch.setattr(parts, "_PART_BYTES", 5_000)
        yield


@pytest.fixture(scope="module")
def chromium():
    with launched() as launched_browser:
        yield launched_browser


@pytest.fixture
def page(chromium):
    page, errors = chromium.new_page(), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def rows_of(problems, reply="So"):
    return [
        {"id": f"p{index}", "question": f"What is crate {index}?", "gold": "1", "arm": "sample:0", "text": text}
        for index in range(problems)
        for text in [f"{reply} {LONG if index == 7 else f'note{index}x'} \ud83d</script> \\boxed{{{index % 2}}}"]
    ]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    run = imported(tmp_path_factory.mktemp("large") / "run", rows_of(300))
    run.report()
    return run.path


def settled(page):
    page.wait_for_selector("#detail[aria-busy=false]", state="attached")
    page.wait_for_selector("#list:not([aria-busy=true])", state="attached")
    return page.inner_text("#detail")


def stamps(run):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in (run / PAGE_FOLDER).iterdir()}


def test_every_problem_opens_whole_from_the_folder(page, large):
    assert "word4999" not in (large / "report.html").read_text()
    page.goto((large / "report.html").as_uri() + "#problem=p7")
    assert LONG in settled(page) and page.locator("#list .problem").count() < 50
    page.press("#list", "End")
    assert "note299x" in settled(page)
    page.fill("#search", "note123x")
    assert settled(page) == "No problem matches."
    page.check("#in-chains")
    page.wait_for_selector(".chain mark")
    assert page.inner_text("#count") == "1 of 300" and "crate 123?" in settled(page)


def test_a_page_says_what_became_of_its_folder(page, large, tmp_path):
    def notice():
        page.goto("about:blank")
        page.goto((tmp_path / "report.html").as_uri() + "#problem=p7")
        settled(page)
        return page.inner_text("#notice")

    shutil.copy(large / "report.html", tmp_path)
    assert "has lost its folder" in notice()
    other = imported(tmp_path / "other", rows_of(300, "Thus"))
    shutil.copytree(other.report().with_name(PAGE_FOLDER), tmp_path / PAGE_FOLDER)
    assert "is from another report" in notice()
    shutil.copytree(large / PAGE_FOLDER, tmp_path / PAGE_FOLDER, dirs_exist_ok=True)
    for file in (tmp_path / PAGE_FOLDER).iterdir():
        if "word4999" in file.read_text():
            file.write_text("")
    assert "is missing or damaged" in notice()


def test_only_grafts_own_parts_are_mended_and_removed(large, tmp_path, monkeypatch):
    run = graft.open_run(shutil.copytree(large, tmp_path / "run"))
    cut = max((run.path / PAGE_FOLDER).iterdir(), key=lambda file: file.stat().st_size)
    whole = cut.read_bytes()
    cut.write_bytes(whole[:100])
    mine = {f"{'0' * 24}.js": b"mine", "copy.js": whole}
    for name, content in mine.items():
        cut.with_name(name).write_bytes(content)
    run.report()
    assert cut.read_bytes() == whole
    monkeypatch.setattr(publish, "MOST_BYTES_INSIDE", 10**7)
    assert "word4999" in run.report().read_text() and set(stamps(run.path)) == set(mine)


def test_a_link_in_place_of_the_folder_is_not_followed(tmp_path):
    run = imported(tmp_path / "run", rows_of(10))
    (tmp_path / "elsewhere").mkdir()
    (run.path / PAGE_FOLDER).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(graft.GraftError, match="not a folder that graft made"):
        run.report()
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_report_that_is_interrupted_leaves_the_old_page_its_parts(large, tmp_path, monkeypatch):
    run = graft.open_run(shutil.copytree(large, tmp_path / "run"))
    before, replace = stamps(run.path), Path.replace

    def interrupted(source, target):
        if target.name == "report.html":
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(parts, "_PART_BYTES", 3_000)
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run.report()
    assert before.items() < stamps(run.path).items()
    assert (run.path / "report.html").read_bytes() == (large / "report.html").read_bytes()


def add_steps(folder, visits):
    rows = [
        {"id": name, "question": f"Is {name} one?", "answer": 1, "step": 10 * visit, "responses": responses}
        for name, counts in RIGHT.items()
        for visit in visits
        for responses in [[f"Try {at} of visit{visit}: \\boxed{{{int(at < counts[visit])}}}" for at in range(8)]]
    ]
    return graft.import_run(write_jsonl(folder / f"log{visits[0]}.jsonl", rows), folder / "run", steps="all")


def test_a_history_keeps_its_earlier_parts_and_opens_any_step(page, tmp_path):
    run = add_steps(tmp_path, range(6))
    run.report()
    early = {
        name: stamp
        for name, stamp in stamps(run.path).items()
        if "visit0" in (run.path / PAGE_FOLDER / name).read_text()
    }
    address = add_steps(tmp_path, [6]).report().as_uri()
    assert early and early.items() <= stamps(run.path).items()
    assert sum("visit0" in file.read_text() for file in (run.path / PAGE_FOLDER).iterdir()) == len(early)

    page.goto(f"{address}#problem=learned")
    assert "first solved at step 30" in settled(page) and "visit6" in settled(page)
    assert [text.split()[0] for text in page.locator(".visits button").all_inner_texts()] == [
        f"{n}/8" for n in RIGHT["learned"]
    ]
    page.click("[aria-label^='Step 20:']")
    page.reload()
    assert "visit2" in settled(page) and "visit6" not in settled(page)
    for fate, expected in (
        ("solved-later", {"learned", "forgotten"}),
        ("forgotten", {"forgotten"}),
        ("never-solved", {"never"}),
    ):
        page.select_option("#fate", fate)
        assert set(page.locator("#list .id").all_inner_texts()) == expected
    page.goto(f"{address}#q=visit3+always&in=chains")
    page.wait_for_selector(".chain mark")
    assert "Chains at step 30" in settled(page)


def test_null_arms_are_folded_away(page, tmp_path):
    arms = ["sample:0", "greedy", "add:calm@1", *(f"add:null-{index}:calm@1" for index in range(57))]
    rows = [
        {"id": "p", "question": "One?", "gold": "1", "arm": arm, "text": f"\\boxed{{{int('null-5:' in arm)}}}"}
        for arm in arms
    ]
    page.goto(imported(tmp_path / "run", rows).report().as_uri())
    assert "1 of 57 null arms right" in settled(page)
    assert page.locator(".arms button:visible").count() == 3 and "null-" not in page.inner_text(".chains")
