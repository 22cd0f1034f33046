# What the simulated llm_bench and llm_demo share.
say() {
    if [ "$logcat" = 1 ]; then log -p i -t MNNJNI "$1"; else printf '%s\n' "$1"; fi
}

# key NAME DEFAULT: a value of $config, which has one key a line.
key() {
    value=$(sed -n "s/^ *\"$1\": *\"\{0,1\}\([^\",]*\).*/\1/p" "$config" 2>/dev/null)
    printf '%s' "${value:-$2}"
}

# Loads the model of $config on $backend. Fails where the weights are absent.
load() {
    [ -r "$config" ] || echo "Unable to open config file: $config" >&2
    say "The device supports: i8sdot:1, fp16:1, i8mm: 1, sve2: 0, sme2: 0"
    weights=$(key base_dir "${config%/*}/")$(key llm_weight llm.mnn.weight)
    if [ ! -r "$weights" ]; then
        say "[Error]: LLM weight file not found: $weights"
        return 1
    fi
    case $backend in
        metal) say "Can't Find type=1 backend, use 0 instead" ;;
        opencl) say "Can't Find type=3 backend, use 0 instead" ;;
    esac
}
