"""The files in deploy/, against farm's own command line and the validators that this machine has."""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
import yaml

from farm.cli.app import build_app
from farm.config.settings import Settings, load_settings
from farm.lab import tools
from farm.model.errors import UserError
from tests import deployment
from tests.lab.fixtures import skip_where_unavailable

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
UNITS = sorted((DEPLOY / "systemd").glob("farm-*"))
SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "FARM_WEB_TOKEN")


def run(*argv, **options):
    return subprocess.run(argv, capture_output=True, text=True, env={"PATH": os.environ["PATH"]}, **options)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def command_lines():
    units = "".join(unit.read_text() for unit in UNITS)
    yield from map(shlex.split, re.findall(r"^ExecStart=/opt/farm/bin/farm (.*)", units, re.MULTILINE))
    for service in SERVICES.values():
        if "build" in service:
            yield service.get("command") or re.search(r"farm ([^;]*)", service["entrypoint"][-1])[1].split()


@pytest.fixture
def deployed(tmp_path):
    """A copy of deploy/, after make-env."""
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))
    (tmp_path / "my $jobs").mkdir()
    run(folder / "make-env", "my $jobs", "artifacts", cwd=tmp_path, check=True)
    return folder


def exported(folder):
    listing = run("sh", "-c", "set -a; . ./.env; env", cwd=folder, check=True).stdout
    return dict(line.split("=", 1) for line in listing.splitlines())


@pytest.mark.parametrize("arguments", list(command_lines()), ids=" ".join)
def test_farm_takes_each_services_command_line(arguments):
    command = typer.main.get_command(build_app(arguments)).commands[arguments[0]]
    assert command.make_context(arguments[0], arguments[1:]).args == []


def test_farm_reads_each_variable_that_a_service_is_given():
    texts = [path.read_text() for path in (*UNITS, DEPLOY / "Dockerfile")]
    given = {*re.findall(r"FARM_\w+", "".join(texts))}
    given |= {name for each in SERVICES.values() for name in each["environment"] if name.startswith("FARM_")}
    source = "".join(path.read_text() for path in (ROOT / "farm").rglob("*.py"))
    read = {f"FARM_{key.upper()}" for key in Settings.model_fields} | {*re.findall(r'"(FARM_\w+)"', source)}
    assert given <= read


def test_no_password_has_a_default_and_no_port_is_open_by_default():
    text = (DEPLOY / "compose.yaml").read_text()
    for secret in SECRETS:
        assert set(re.findall(rf"\$\{{{secret}(..)", text)) == {":?"}
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert {port.rsplit(":", 2)[0] for port in ports} == {"${FARM_BIND:-127.0.0.1}"}


def test_the_example_settings_work_only_with_passwords(monkeypatch):
    monkeypatch.setattr(os, "environ", {"FARM_CONFIG": str(DEPLOY / "farm.yaml")})
    with pytest.raises(UserError, match="POSTGRES_PASSWORD is not set"):
        load_settings()
    os.environ.update(POSTGRES_PASSWORD="one", REDIS_PASSWORD="two")
    assert load_settings().broker_url == "redis://:two@localhost:6379/0"


def test_make_env_writes_private_passwords_once(deployed, tmp_path):
    made = exported(deployed)
    assert len({made[secret] for secret in SECRETS if len(made[secret]) == 48}) == len(SECRETS)
    assert made["FARM_BROKER_URL"] == f"redis://:{made['REDIS_PASSWORD']}@127.0.0.1:6379/0"
    assert made["FARM_JOBS"] == str(tmp_path / "my $jobs")
    assert stat.S_IMODE((deployed / ".env").stat().st_mode) == 0o600
    assert run(deployed / "make-env", tmp_path, tmp_path).returncode == 2
    assert exported(deployed) == made


def test_compose_passes_on_mirrors_and_proxies_only_where_they_are_set(deployed):
    wanted = dict.fromkeys(("HF_ENDPOINT", "MODELSCOPE_ENDPOINT", "https_proxy", "HTTP_PROXY"), "http://a")
    for name in ("scheduler", "worker"):
        given = deployment.environment_of(SERVICES[name], exported(deployed) | wanted | {"NO_PROXY": "lan"})
        assert wanted.items() <= given.items()
        assert {*SERVICES, "lan"} <= set(given["no_proxy"].split(","))
        assert not wanted.keys() & deployment.environment_of(SERVICES[name], exported(deployed)).keys()


def test_the_commands_of_compose_and_of_the_units_each_make_a_fleet_that_runs_a_job(deployed, tmp_path):
    with skip_where_unavailable():
        tools.require_namespaces()
        tools.find("postgres"), tools.find("redis-server")
    alone = ["unshare", "--map-root-user", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), **exported(deployed)}
    commands = [
        [*alone, sys.executable, "-m", "tests.deployment", way, tmp_path / way] for way in deployment.WAYS
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    fleets = [subprocess.Popen(command, env=env, **pipes) for command in commands]
    for out, err in [fleet.communicate() for fleet in fleets]:
        assert out, err
        assert json.loads(out) == {
            "verdicts": ["ok"],
            "dashboard": [401, 200],
            "gc freed": True,
            "stopped": {"scheduler": 0, "worker": 0},
        }, err


def test_the_image_is_given_all_that_the_wheel_needs():
    copied = re.findall(r"^COPY (?!--)(.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    let_in = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert set(" ".join(copied).split()) == set(let_in)
    assert {*wheel["packages"], *wheel["force-include"], project["project"]["readme"]} <= set(let_in)


def test_the_image_is_of_a_debian_whose_adb_can_pair():
    releases = re.findall(r"^FROM \S+-(\w+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    assert set(releases) == {"trixie"}, "Debian 13 is the first with adb 30 or later"


@needs("docker-compose")
def test_compose_accepts_its_file_only_with_passwords(deployed):
    command = ("docker-compose", "--profile", "worker", "config", "--format", "json")
    services = json.loads(run(*command, cwd=deployed, check=True).stdout)["services"]
    assert exported(deployed)["REDIS_PASSWORD"] in services["worker"]["environment"]["FARM_BROKER_URL"]
    (deployed / ".env").unlink()
    assert "run deploy/make-env" in run(*command, cwd=deployed).stderr


@needs("systemd-analyze")
def test_systemd_finds_no_fault_in_the_units(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/farm/bin/farm", "/bin/true"))
    done = run("systemd-analyze", "verify", *tmp_path.iterdir())
    assert (done.returncode, [line for line in done.stderr.splitlines() if "farm-" in line]) == (0, [])
