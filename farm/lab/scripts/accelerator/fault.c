// Preloaded into ggml's RPC server, it breaks the kernel that the file $LAB_FAULT names, while that exists.
// The file holds: operator, type of its first input or "any", fewest rows, and halve, nan, crash or hang.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ggml-backend.h>

#define WATCHDOG_SECONDS 10

typedef enum ggml_status compute_function(ggml_backend_t, struct ggml_cgraph *);

struct fault {
    char operator[32], type[32], effect[32];
    long rows;
};

static bool read_fault(struct fault *fault) {
    FILE *file = fopen(getenv("LAB_FAULT"), "r");
    if (!file) return false;
    int fields = fscanf(file, "%31s %31s %ld %31s", fault->operator, fault->type, &fault->rows, fault->effect);
    fclose(file);
    return fields == 4;
}

static bool strikes(const struct fault *fault, const struct ggml_tensor *node) {
    if (strcmp(ggml_op_desc(node), fault->operator) || node->ne[1] < fault->rows) return false;
    if (node->type != GGML_TYPE_F32 || !ggml_is_contiguous(node)) return false;
    return !strcmp(fault->type, "any") || !strcmp(fault->type, ggml_type_name(node->src[0]->type));
}

// As a kernel would that gets the second half of each row wrong.
static void damage(const struct fault *fault, struct ggml_tensor *node) {
    if (!strcmp(fault->effect, "crash")) abort();
    if (!strcmp(fault->effect, "hang")) {
        sleep(WATCHDOG_SECONDS);
        abort();
    }
    float *values = node->data, factor = strcmp(fault->effect, "nan") ? 0.5f : NAN;
    for (int64_t row = 0; row < ggml_nrows(node); row++)
        for (int64_t column = node->ne[0] / 2; column < node->ne[0]; column++)
            values[row * node->ne[0] + column] *= factor;
}

enum ggml_status ggml_backend_graph_compute_async(ggml_backend_t backend, struct ggml_cgraph *graph) {
    compute_function *compute = (compute_function *)dlsym(RTLD_NEXT, __func__);
    struct fault fault;
    if (!read_fault(&fault)) return compute(backend, graph);

    // One node at a time, so that later ones read the damaged result.
    struct ggml_context *memory = ggml_init((struct ggml_init_params){.mem_size = ggml_graph_overhead_custom(1, false)});
    struct ggml_cgraph *single = ggml_new_graph_custom(memory, 1, false);
    enum ggml_status status = GGML_STATUS_SUCCESS;
    for (int at = 0; at < ggml_graph_n_nodes(graph) && status == GGML_STATUS_SUCCESS; at++) {
        struct ggml_tensor *node = ggml_graph_node(graph, at);
        ggml_graph_clear(single);
        ggml_graph_add_node(single, node);
        status = compute(backend, single);
        if (strikes(&fault, node)) damage(&fault, node);
    }
    ggml_free(memory);
    return status;
}
