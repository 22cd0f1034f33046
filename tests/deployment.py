"""Runs the commands of the Compose file or of the systemd units, and prints what that fleet did.

It is started in namespaces of its own, with only a loopback interface, so that ports and host names stay
as they are written. The files' absolute paths move under one folder. Its processes end with it.
"""

import fcntl
import json
import os
import re
import shlex
import socket
import struct
import subprocess
import sys
from pathlib import Path

import httpx
import psycopg
import yaml

from farm.lab import tools
from farm.lab.services import Postgres
from tests.jobs import eventually, write_job

DEPLOY = Path(__file__).parents[1] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
WAYS = ("compose", "systemd")
ROLES = ("scheduler", "worker", "web", "gc")
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def interpolated(text, variables):
    def value(match):
        if match[0] == "$$":
            return "$"
        return variables[match[1]] if match[2] == "?" else variables.get(match[1]) or match[3]

    return re.sub(r"\$\$|\$\{(\w+):([-?])([^}]*)\}", value, text)


def environment_of(service, variables):
    return {
        name: variables[name] if value is None else interpolated(value, variables)
        for name, value in service["environment"].items()
        if value is not None or name in variables
    }


def words_of(service):
    """With the image's entry point, where the service has none of its own."""
    image = json.loads(re.search(r"^ENTRYPOINT (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1])
    words = [*service.get("entrypoint", image if "build" in service else ()), *service.get("command", ())]
    return [interpolated(word, os.environ) for word in words]


def assignments(text):
    return dict(word.split("=", 1) for word in shlex.split(text))


class Host:
    def __init__(self, root):
        self.root = root
        for folder in ("/opt/farm", "/etc/farm", "/var/lib/farm", "/srv/farm/artifacts", "/artifacts"):
            Path(self.moved(folder)).mkdir(parents=True)
        (root / "opt/farm/bin").symlink_to(Path(sys.executable).parent)
        (root / "hosts").write_text(f"127.0.0.1 localhost {' '.join(SERVICES)}\n")
        subprocess.run(["mount", "--bind", root / "hosts", "/etc/hosts"], check=True)
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))

    def moved(self, text):
        return re.sub(r"(?<![\w/])/(?:(?:opt|etc|var/lib|srv)/farm|artifacts)\b", rf"{self.root}\g<0>", text)

    def start(self, words, env, **options):
        env = {"PATH": os.defpath, "HOME": "/var/lib/farm", **env}
        env = {name: self.moved(value) for name, value in env.items()}
        options = {"stdout": sys.stderr, "cwd": env["HOME"], **options}
        return subprocess.Popen(list(map(self.moved, words)), env=env, **options)

    def compose(self, role):
        image = re.search(r"^ENV ((?:.*\\\n)*.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1]
        env = assignments(image.replace("\\\n", "").replace("$PATH", os.defpath))
        return words_of(SERVICES[role]), env | environment_of(SERVICES[role], os.environ)

    def systemd(self, role):
        """With the files in /etc/farm that the manual has people write."""
        filled_in = interpolated((DEPLOY / "farm.yaml").read_text(), os.environ)
        (self.root / "etc/farm/farm.yaml").write_text(self.moved(filled_in))
        (self.root / "etc/farm/web.env").write_text(f"FARM_WEB_TOKEN={os.environ['FARM_WEB_TOKEN']}\n")
        unit, env = (DEPLOY / f"systemd/farm-{role}.service").read_text(), {}
        for line in re.findall(r"^Environment=(.*)", unit, re.MULTILINE):
            env |= assignments(line)
        for optional, name in re.findall(r"^EnvironmentFile=(-?)(.*)", unit, re.MULTILINE):
            if (file := Path(self.moved(name))).exists() or not optional:
                env |= assignments(file.read_text())
        return shlex.split(re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1]), env

    def as_service(self, name, program, words):
        tool = tools.find(program)
        env = {"PATH": f"{tool.path.parent}:{os.defpath}", **tool.env}
        return self.start(words, env | environment_of(SERVICES[name], os.environ))

    def await_health(self, name, program):
        kind, *words = SERVICES[name]["healthcheck"]["test"]
        words = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        eventually(lambda: self.as_service(name, program, words).wait() == 0)


def dashboard_status(**options):
    try:
        return httpx.get("http://127.0.0.1:8420/", timeout=60, **options).status_code
    except httpx.ConnectError:
        return None


def run_fleet(host, way):
    commands = {role: getattr(host, way)(role) for role in ROLES}
    running = {role: host.start(*commands[role]) for role in ("scheduler", "worker", "web")}
    words, env = commands["worker"]
    worker = words[-1] if "--name" in words else socket.gethostname()
    device = {"transport": "local", "worker": worker, "folder": str(host.root / "device")}
    (host.root / "inventory.yaml").write_text(yaml.safe_dump({"devices": {"here": device}}))
    job = write_job(host.root, benchmark={"point": 1}, thermal={"settle": 0}, deadline="90s")

    def farm(*arguments):
        options = {"cwd": host.root, "stdout": subprocess.PIPE}
        return host.start(["/opt/farm/bin/farm", *arguments], env, **options).communicate()[0]

    farm("inventory", "sync")
    results = json.loads(farm("submit", str(job), "--json"))["results"]
    collector = host.start(*commands["gc"], stdout=subprocess.PIPE)
    statuses = [eventually(dashboard_status), dashboard_status(auth=("", os.environ["FARM_WEB_TOKEN"]))]
    for process in running.values():
        process.terminate()
    return {
        "verdicts": [each["verdict"] for each in results],
        "dashboard": statuses,
        "gc freed": collector.stdout.readline().startswith(b"freed"),
        "stopped": {role: running[role].wait(60) for role in ("scheduler", "worker")},
    }


def main(way, root):
    host, postgres = Host(Path(root)), Postgres()
    host.as_service("redis", "redis-server", words_of(SERVICES["redis"]))
    # What PostgreSQL's image makes of its variables.
    given = environment_of(SERVICES["postgres"], os.environ)
    postgres.port, postgres.password = 5432, given["POSTGRES_PASSWORD"]
    with postgres:
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {given['POSTGRES_USER']}")
        host.await_health("postgres", "postgres")
        host.await_health("redis", "redis-server")
        print(json.dumps(run_fleet(host, way)))


if __name__ == "__main__":
    main(*sys.argv[1:])
