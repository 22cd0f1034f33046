# Simulated work that takes real time. mksh counts in 32 bits, so speeds are in hundredths of a token a second.
cpufreq=/sys/devices/system/cpu/cpufreq/policy0

# Sets $clock to the share of its top clock, in percent, that a phone allows just now.
read_clock() {
    clock=100
    [ -d /system/bin ] && [ -r $cpufreq/scaling_max_freq ] || return 0
    read -r allowed <$cpufreq/scaling_max_freq
    read -r top <$cpufreq/cpuinfo_max_freq
    clock=$((${allowed:-$top} * 100 / top))
}

# work TOKENS SPEED: sleeps in slices, longer under a clock cap, and sets $spent to the milliseconds slept.
work() {
    turn=$((${turn:-0} + 1))
    left=$(($1 * (995 + turn * 7 % 11) / $2 + 1)) spent=0
    while [ $left -gt 0 ]; do
        read_clock
        slice=$((left < 250 ? left : 250))
        left=$((left - slice)) slice=$((slice * 100 / clock))
        padded=$((1000 + slice % 1000))
        sleep "$((slice / 1000)).${padded#1}"
        spent=$((spent + slice))
    done
}

# speed TOKENS MILLISECONDS
speed() { echo $(($1 * 100000 / $2)); }

hundredths() { printf '%d.%02d' $(($1 / 100)) $(($1 % 100)); }

# spread HUNDREDTHS...: prints their mean and sample standard deviation.
spread() {
    sum=0 squares=0 root=0
    for each; do sum=$((sum + each)); done
    for each; do off=$(((each - sum / $#) / 10)) && squares=$((squares + off * off)); done
    while [ $# -gt 1 ] && [ $((root * root * ($# - 1))) -lt $squares ]; do root=$((root + 1)); done
    printf '%s ± %s' "$(hundredths $((sum / $#)))" "$(hundredths $((root * 10)))"
}
