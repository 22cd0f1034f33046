import pytest

from farm.model.task import FailureRule
from tests.checks.judging import MNN_HEADER, judged, judged_log, live, mnn_row, outcome, phone
from tests.engines.llama_cpp_samples import HEADER, table_row, timings

CAUSES = {
    "out-of-memory": [
        "alloc_buffer: allocating 9000.00 MiB on device 0: aclrtMalloc failed: EL0004: no room",
        "CANN error: Memory_Allocation_Failure(EL0004): no room",
        "CUDA error: out of memory",
        "vk::Device::allocateMemory: ErrorOutOfDeviceMemory",
        "terminate called after throwing an instance of 'std::bad_alloc'",
        "ggml_gallocr_reserve_n: failed to allocate CANN0 buffer of size 99\nx.c:1: GGML_ASSERT(buf) failed",
    ],
    "unsupported-operator": [
        "/src/ggml-cann/aclnn_ops.cpp:30: GGML_ASSERT(mode == 0) failed",
        "CANN error: EZ1001: dtype DT_INT4 is refused",
        "graph_compute: error: op not supported node_3 (POOL_1D)\nx.cpp:9: GGML_ASSERT(ok) failed",
        "x.cpp:7: pre-allocated tensor (k) in a buffer (CANN0) that cannot run the operation (CPY)",
        "[NYI] /src/Op.cpp:3 conv3d",
    ],
    "tensor-shape": [
        "CANN error: EZ1001: k,n shouldn't be larger than 65535",
        "error loading model: tensor 'a' has wrong shape; expected 5, got 4",
        "ggml.c:20: GGML_ASSERT(ggml_can_mul_mat(a, b)) failed",
        "[ERROR] /src/Qnn.cpp:4 Graph model.0.s128 not found for execution",
    ],
    "unsupported-model": ["error loading model: unknown model architecture: 'hen'"],
    "unsupported-tokenizer": ["error loading model vocabulary: unknown pre-tokenizer type: 'hen'"],
    "corrupt-model": [
        "gguf_init_from_file: invalid magic characters 'html'",
        "maybe the weight data is invalid\nMemory not Enough, can't extract",
    ],
    "missing-model": ["gguf_init_from_file: failed to open GGUF file 'a.gguf' (No such file or directory)"],
    "missing-library": [
        "./llama-bench: error while loading shared libraries: libascendcl.so: cannot open shared object file",
        'CANNOT LINK EXECUTABLE "./llm_bench": library "libomp.so" not found',
        "dlopen libcdsprpc.so failed\nFailed to create QNN Runtime",
    ],
    "missing-program": ["/system/bin/sh: ./llm_bench: inaccessible or not found"],
    "illegal-instruction": ["Error: Received signal 4 - SIGILL", "Illegal instruction (core dumped)"],
    "refused-flag": ["error: invalid parameter for argument: -fa", "bench: unrecognized option '--x'"],
    "device-fault": [
        "CANN error: EZ9999: Inner Error!",
        "rtStreamSynchronize failed, runtime error code 507015",
        "CANN error: EE1001: no such chip",
        "Could not create context from binary",
    ],
    "assertion": ["llama.cpp:12: GGML_ASSERT(n > 0) failed", "a: a.c:3: f: Assertion `n' failed."],
    "load-failed": ["main: error: failed to load model 'a.gguf'"],
}
HEALTHY = HEADER + table_row("tg128")


def failure(stderr, status=134, **evidence):
    judgement = judged(live("", stderr, step={"exit_status": status}, **evidence))
    assert judgement.verdict == "failed"
    return judgement.findings[0]


@pytest.mark.parametrize(("code", "said"), [(code, said) for code in CAUSES for said in CAUSES[code]])
def test_the_first_real_error_gives_the_class_whatever_follows(code, said):
    assert (
        failure(f"loading\n{said}\nmain: error: unable to load model\nAborted (core dumped)\n").code == code
    )


@pytest.mark.parametrize(
    ("status", "device", "code"),
    [
        (132, None, "illegal-instruction"),
        (137, None, "killed"),
        (137, phone(), "killed-for-memory"),
        (127, None, "missing-program"),
        (139, None, "unknown-failure"),
    ],
)
def test_a_silent_end_is_classed_by_its_status(status, device, code):
    assert failure("", status, device=device).code == code


def test_a_hang_is_a_timeout_although_a_warning_came_before():
    evidence = live("", "dlopen libOpenCL.so failed\n", step={"exit_status": None, "timed_out": True})
    assert outcome(judged(evidence)) == "timeout"


def test_trouble_that_the_engine_got_over_is_not_the_cause():
    loading = "".join(f"loading layer {layer}\n" for layer in range(30))
    assert failure(f"dlopen libOpenCL.so failed\n{loading}a.c:1: GGML_ASSERT(n) failed\n").code == "assertion"
    assert failure("warning: failed to mlock: Cannot allocate memory\n", 139).code == "unknown-failure"


@pytest.mark.parametrize(
    "said",
    [
        "ggml_cann_host_malloc: failed to allocate 9.00 MiB of pinned memory: EL0004: no room",
        "graph_reserve: failed to allocate compute buffers\nretrying without pipeline parallelism",
        "llama_model_loader: - kv 3: general.description str = Explains any CUDA error: GGML_ASSERT too",
        "Killed in the war, he left a farm.\nAborted plans followed.",
        "The assertion that the harvest had failed was an illegal instruction to sell.",
    ],
)
def test_a_whole_run_is_not_failed_for_words_that_only_sound_like_errors(said):
    assert outcome(judged(live(HEALTHY, said, params={"decode_tokens": 128}))) == "ok"


def test_an_unknown_failure_shows_its_last_lines_and_keeps_unlike_causes_apart():
    hens, geese = (failure(f"one\ntwo\nError: no {bird}\n", 1) for bird in ("hens", "geese"))
    assert hens.message.endswith("one\ntwo\nError: no hens")
    assert hens.signature != geese.signature


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "GGML_ASSERT: /a/ggml-cann/aclnn_ops.cpp:28: n == m[0]",
            "/home/b/ggml-cann/aclnn_ops.cpp:3005: GGML_ASSERT(n == m[0]) failed",
        ),
        (
            "CANN error: EZ1001: 2024-08-05-08:57:28.332.043 n is larger than 65535: 250681",
            "CANN error: EZ1001: [PID: 77] 2025-01-02-03:04:05.678.901 n is larger than 65535: 151936",
        ),
        (
            "main: error: failed to load model '/a b/c.gguf'",
            "0.00.005.983 E llama_bench: error: failed to load model 'd.gguf'",
        ),
        (
            "./llama-bench: error while loading shared libraries: libomp.so: no such file",
            "llama-cli: error while loading shared libraries: libomp.so: no such file",
        ),
    ],
)
def test_equal_causes_have_one_signature(one, other):
    assert failure(one).signature == failure(other).signature


def test_different_libraries_and_codes_have_different_signatures():
    said = [f"x: error while loading shared libraries: {name}.so" for name in ("liba", "libb")]
    said += [f"runtime error code {code}" for code in (507014, 507015)]
    assert len({failure(line).signature for line in said}) == 4


def test_a_jobs_own_rule_wins_and_fails_a_run_that_exits_well():
    task = {"failure_rules": (FailureRule(code="sour-milk", pattern="milk is sour|GGML_ASSERT"),)}
    assert failure("a.c:1: GGML_ASSERT(n) failed", task=task).code == "sour-milk"
    assert outcome(judged(live(HEALTHY, "the milk is sour", task=task))) == "sour-milk"


def test_errors_that_reach_only_logcat_count_but_other_programs_do_not():
    def with_logcat(tag):
        logged = f"03-04 10:20:30.123  90  90 E {tag}  : [Error]: Load module failed\n".encode()
        params = {"prompt_tokens": 128, "decode_tokens": 128, "kv": True}
        table = MNN_HEADER + mnn_row(200, 30)
        return outcome(judged(live(table, engine="mnn", params=params, step={"system_log": logged})))

    assert (with_logcat("MNNJNI"), with_logcat("Camera")) == ("corrupt-model", "ok")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (HEADER, "incomplete-output"),
        (MNN_HEADER, "incomplete-output"),
        (HEALTHY + "Segmentation fault (core dumped)\n", "unknown-failure"),
        (timings() + "Segmentation fault \n", "unknown-failure"),
        (timings() + "zsh: segmentation fault  ./llama-cli -m a.gguf\n", "unknown-failure"),
        (timings() + "run.sh: line 3:  4711 Killed                  ./llama-cli\n", "killed"),
        (
            MNN_HEADER + mnn_row(200, 30) + "[1]+  Bus error  ./llm_bench -m a/config.json\n",
            "unknown-failure",
        ),
        ("./llama-bench: error while loading shared libraries: libomp.so\n", "missing-library"),
        ('CANNOT LINK EXECUTABLE "./llm_bench": library "libMNN.so" not found\n', "missing-library"),
        (HEADER + "Kill 'llama-bench' (81), uid 2000, oom_score_adj 900 to free 9kB\n", "killed-for-memory"),
        (MNN_HEADER + mnn_row(200, 30) + "Illegal instruction \n", "illegal-instruction"),
        (MNN_HEADER + mnn_row(200, 30).replace("900.00 MiB", "17179869184.00 GiB"), "missing-model"),
    ],
)
def test_a_header_with_no_rows_and_a_crash_after_the_speeds_are_failures(tmp_path, text, code):
    (judgement,) = judged_log(tmp_path, text)
    assert (judgement.verdict, outcome(judgement)) == ("failed", code)
    assert not any(metric.valid for metric in judgement.metrics.values())


@pytest.mark.parametrize(
    "text",
    [
        "generate: n_ctx = 512, n_batch = 2\nIf you see std::bad_alloc, use a smaller batch.\n" + timings(),
        timings() + "Yesterday it failed to load model files, but now it works.\n",
    ],
)
def test_what_the_model_or_the_logs_author_says_fails_no_run(tmp_path, text):
    assert list(map(outcome, judged_log(tmp_path, text))) == ["ok"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("ggml-rpc.cpp:682: Remote RPC server crashed or returned malformed response", "device-fault"),
        ("ggml-hex: HTP0 dspcall : dsp-rsp: INVAL-PARAMS", "device-fault"),
        ("ggml-hex: HTP0 dspcall : dsp-rsp: NO-SUPPORT", "unsupported-operator"),
        ("ggml-hex: HTP0 buffer mapping failed : domain_id 3 size 9 fd 4 error 0x00000001", "out-of-memory"),
        ("ggml-hex: failed to load libcdsprpc.so: no such library", "missing-library"),
        ("ggml_opencl: no flash_attn config for DK=72 DV=72", "unsupported-operator"),
        ("ggml_opencl: clFinish(queue) error -5 at ggml-opencl.cpp:90", "device-fault"),
        ("ggml_opencl: clCreateBuffer(context) error -61 at ggml-opencl.cpp:90", "out-of-memory"),
        ("CL_OUT_OF_RESOURCES", "device-fault"),
        ("ggml_vulkan: device lost on Vulkan0", "device-fault"),
        ("ggml_vulkan: Device memory allocation of size 4096 failed.", "out-of-memory"),
        ("ggml_vulkan: Error: Missing op: ROLL for f32", "unsupported-operator"),
        ("ParseDynamicKernels(op)", "unsupported-operator"),
        ("/system/bin/sh: ./bench: Text file busy", "missing-program"),
        ('"./bench" has unexpected e_type: 2', "missing-program"),
        ("executable's TLS segment is underaligned", "missing-program"),
        ("Plugin is not supported. Please recompile with `MNN_WITH_PLUGIN` enabled.", "missing-library"),
    ],
)
def test_a_backends_own_message_gives_the_class(line, code):
    assert outcome(judged(live(stderr=line, step={"exit_status": 134}))) == code
