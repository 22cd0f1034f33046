import json
import re

import pytest

from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
from farm.config.document import Document
from farm.kinds.correctness.planning import CorrectnessPlanner
from farm.kinds.correctness.planning.prompts import DEFAULTS, MAX_PROMPTS
from farm.kinds.correctness.planning.tokenizer import HubTokenizer
from farm.lab import standins
from farm.model.artifact import Inputs
from farm.model.errors import UserError
from farm.model.task import TaskSpec
from farm.planning.job_file import read_job
from farm.sdk.kind import Planning, TaskDraft


def plan(folder, correctness, *, model="m", dry_run=False):
    text = f"engine: {{kind: mllm, from: bin}}\nmodels:\n  m: {model}\ncorrectness: {correctness}\n"
    document = Document.from_bytes(folder / "job.yaml", text.encode())
    job = read_job(document).job
    resolver = None if dry_run else Resolver(Cache(folder / "cache"), print)
    planner = CorrectnessPlanner(Planning(document, job, job.correctness, resolver, None, print))
    task = TaskSpec(kind="correctness", engine="mllm", engine_kind="mllm")
    return planner.complete(TaskDraft(task, {"phone": Inputs()}, "m")).spec.correctness


def with_template(root, template):
    folder = standins.qwen_model(root)
    settings = {"chat_template": template, "bos_token": {"content": "<|im_start|>"}}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return HubTokenizer(folder)


def test_a_job_without_prompts_gets_the_built_in_ones(tmp_path):
    assert [each.text for each in plan(tmp_path, "{}").prompts] == [each.text for each in DEFAULTS]
    assert [each.text for each in plan(tmp_path, "{prompts: Hi}").prompts] == ["Hi"]


def test_a_dry_run_fetches_nothing(tmp_path):
    planned = plan(tmp_path, "{tokenizer: absent, reference: absent}", dry_run=True)
    assert [each.probe for each in planned.prompts] == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", "\ufeff你好 ${X} \r\n\r\n1.10\r\n".encode()),
        ("P.YAML", "- 你好 ${X}\n- {text: 1.10}\n".encode("utf-16")),
        ("p.yml", "prompts:\n  - text: 你好 ${X}\n  - 1.10\n".encode()),
        ("p.json", '[\n\t"\\u4f60\\u597d ${X}",\n\t{"text": 1.10}\n]'.encode("utf-8-sig")),
        ("p.jsonl", '{"text": "你好 ${X}"}\r\n\r\n{"text": 1.10}'.encode()),
    ],
)
def test_a_file_of_prompts_is_read_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    planned = plan(tmp_path, f"{{prompts: Hi, prompts_from: {name}}}")
    assert [each.text for each in planned.prompts] == ["Hi", "你好 ${X}", "1.10"]


def test_json_may_escape_an_emoji(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps([{"text": "Hi 🙂", "contains": 42}]))
    (only,) = plan(tmp_path, "{prompts_from: p.json}").prompts
    assert (only.text, only.contains) == ("Hi 🙂", ("42",))


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "p.yaml",
            b"- Hi\n- {text: Hi, contain: x}\n",
            "p.yaml:2: unknown key 'contain'. Did you mean 'contains'?",
        ),
        ("p.jsonl", b'"Hi"\n\n{"text": "Hi", "pattern": "("}\n', "p.jsonl:3: pattern:"),
        ("p.jsonl", b'"Hi"\n{"text": \n', "p.jsonl:2: not valid JSON"),
        ("p.json", b'["Hi",\n"Ho",]', "p.json:2: not valid JSON"),
        ("p.txt", "Hi\n你好".encode("gbk"), "p.txt:2: not UTF-8"),
        ("p.txt", "Hi".encode("utf-16-le"), "p.txt:1: not UTF-8"),
        ("p.txt", b" \n", "holds no prompt"),
        ("p.txt", b"Hi\n" * (MAX_PROMPTS + 1), "more than the limit"),
        ("p.jsonl", b'"a\\u0000"', "p.jsonl:1: text: no command can take the character NUL"),
        ("p.xlsx", b"PK", "must end in .txt"),
    ],
)
def test_a_bad_file_of_prompts_is_refused_with_its_line(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"job.yaml:4: .*{re.escape(said)}"):
        plan(tmp_path, f"{{prompts_from: {name}}}")


def test_a_models_own_tokenizer_wins_and_is_blamed_on_its_line(tmp_path):
    good = standins.qwen_model(tmp_path)
    planned = plan(tmp_path, "{tokenizer: absent, prompts: a}", model=f"{{from: m, tokenizer: {good}}}")
    (ids,) = planned.prompts[0].ids
    assert (
        "".join(planned.pieces[each] for each in ids)
        == "<|im_start|>user\na<|im_end|>\n<|im_start|>assistant\n"
    )
    (good / "tokenizer.json").write_text("{}")
    with pytest.raises(UserError, match=r"job.yaml:3: .*not a tokenizer"):
        plan(tmp_path, "{}", model=f"{{from: m, tokenizer: {good}}}")


def test_a_template_has_what_transformers_gives_it(tmp_path):
    template = "{{ bos_token }}{% generation %}{{ messages[0].content | tojson }}{% endgeneration %}"
    assert with_template(tmp_path, template).chat("<你>") == '<|im_start|>"<你>"'


def test_a_template_that_writes_the_date_leaves_those_ids_open(tmp_path):
    (ids,) = with_template(tmp_path, "a {{ strftime_now('%d %b %Y') }} {{ messages[0].content }}").ids("b")
    assert ids == (64, 255, *[None] * 11, 255, 65)


@pytest.mark.parametrize(
    "template",
    [
        "{{ messages.__class__.__mro__ }}",
        "{% for a in range(99999) %}ab{% endfor %}",
        "{% set many = range(99999) %}{% for a in many %}{% for b in many %}{% endfor %}{% endfor %}",
        "{{ 'a' * 9999999999 }}",
        "{% if %}",
        "{{ 1 / 0 }}",
    ],
)
def test_a_template_cannot_leave_its_sandbox_or_crash_farm(tmp_path, template):
    with pytest.raises(UserError, match="cannot be rendered"):
        with_template(tmp_path, template).ids("a")
