from tests.support.repos import EXAMPLE, PROD, generate


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_model_gives_the_same_bytes_and_no_script(example, tmp_path):
    generate("render", EXAMPLE, "--out", tmp_path / "one")
    example.write("automation/source-data/dapla-example-prod/altinn/helper.py", "SECRET = 1")
    generate("render", example.root, "--out", tmp_path / "two")
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert sorted(path.name for path in (tmp_path / "one").iterdir()) == [
        "dapla-example-prod",
        "dapla-example-test",
    ]


def test_one_sources_path_renders_its_whole_environment(repo, tmp_path):
    generate("render", repo.source("a").source("b") / f"{PROD}/a", "--out", tmp_path / "out")
    assert "source-b-processor" in (tmp_path / "out/obr-prod/sources.tf").read_text()


def test_a_removed_environment_is_rendered_with_its_buckets(repo, tmp_path):
    generate("render", repo.source().commit().remove("automation").root, "--out", tmp_path / "out")
    assert "sources = {}" in (tmp_path / "out/obr-prod/sources.tf").read_text()
    assert "ssb-obr-data-kilde-prod" in (tmp_path / "out/obr-prod/buckets.tf").read_text()


def test_errors_leave_nothing_written(repo, tmp_path):
    result = generate("render", repo.source(script="").root, "--out", tmp_path / "out", code=1)
    assert "nothing was written" in result.stderr
    assert not (tmp_path / "out").exists()


def test_somebody_elses_terraform_is_not_overwritten(repo):
    repo.source().write("out/obr-prod/main.tf", "# mine")
    assert "did not write it" in generate("render", repo.root, "--out", repo / "out", code=2).stderr
    assert list(contents(repo / "out").values()) == [b"# mine"]
