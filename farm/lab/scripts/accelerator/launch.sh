#!/bin/sh
# Starts the program of this name with the C library that it was built for, and the device's accelerator.
runtime=${0%/*}/runtime
npu=${ASCEND_RT_VISIBLE_DEVICES%%,*}
for address in /data/.lab-accelerator "$HOME/.lab-accelerator-$npu"; do
    if [ -r "$address" ] && read -r LAB_ACCELERATOR <"$address"; then
        export LAB_ACCELERATOR GGML_BACKEND_PATH="$runtime/driver.so"
    fi
done
exec "$runtime/loader" --library-path "$runtime" "$runtime/${0##*/}" "$@"
