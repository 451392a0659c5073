"""The examples, run as the docs tell users to."""

import os
import re
import subprocess

from harness.program import BUILD, ROOT


def test_the_demo_shows_one_retry_and_one_parked_message(weir):
    path = f"{BUILD}:{os.environ['PATH']}"
    output = weir.run(program=ROOT / "examples/demo/run.sh", env={"PATH": path}).stdout.decode()
    assert "handled /checkout (201) on attempt 2" in output
    assert "5 done, 1 retried, 1 parked" in output
    assert '"body":"this line is not from a web server"' in output


def test_the_job_example_builds_and_runs_against_the_installed_package(weir, tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    for arguments in (
        ["--install", BUILD, "--prefix", prefix],
        ["-G", "Ninja", "-S", ROOT / "examples/jobs", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True)

    weir.run(
        "enqueue", "local:mail", "SendWelcome", '"bo@example.com"', 1, program=prefix / "bin/weir"
    )
    output = weir.run("--drain", program=build / "welcome").stdout.decode()
    assert sorted(output.splitlines()) == [
        "Welcome, ada@example.com! You have 3 credits.",
        "Welcome, bo@example.com! You have 1 credits.",
    ]


def test_the_jobs_guide_shows_the_example_that_is_tested():
    assert (ROOT / "examples/jobs/welcome.cpp").read_text() in (ROOT / "docs/jobs.md").read_text()


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_settings_page_shows_a_file_that_works(weir, tmp_path):
    (tmp_path / "weir.toml").write_text(code_blocks("settings.md", "toml")[0])
    del weir.env["WEIR_DATA_DIR"]
    weir.run("send", "mail", input="a\n")
    weir.run("send", "reports", input="b\n")
    output = weir.run("work", "--drain", "--listen", ":0", "--", "cat").stdout
    assert sorted(output) == list(b"ab")
    assert (tmp_path / "state/queues/mail").is_dir()


def test_the_snippets_of_the_jobs_guide_compile(tmp_path):
    example, definition, *statements = code_blocks("jobs.md", "cpp")
    source = tmp_path / "snippets.cpp"
    source.write_text(
        f"#include <weir/testing.h>\n{example}using namespace std::chrono_literals;\n{definition}"
        f"void snippets() {{ {''.join(statements)} weir::Worker().add<Resize>(); }}"
    )
    flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["g++", *flags, "-I", ROOT / "include", source], check=True)
