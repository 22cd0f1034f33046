// A ggml backend that stands for the device's driver: it offers the accelerator at $LAB_ACCELERATOR as RPC0.
// With it, programs need no --rpc flag, just as they need none for a GPU.
#include <stdlib.h>

#include <ggml-rpc.h>

ggml_backend_reg_t ggml_backend_init(void) {
    const char *address = getenv("LAB_ACCELERATOR");
    return address ? ggml_backend_rpc_add_server(address) : NULL;
}
