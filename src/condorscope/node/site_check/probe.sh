#!/bin/bash
# The probe job of `condorscope site-check`. It tests this worker, and ends in a few seconds.
# Its exit status has a bit for each fault, since no file comes back where home is not shared.
#VALUES
status=192
report=/dev/null
if [ -f "$shared/token" ] && : >"$shared/report"; then
    report=$shared/report
else
    status=$((status | 1))
fi
scratch=${scratch:-${_CONDOR_SCRATCH_DIR:-${TMPDIR:-/tmp}}}
{
    echo "worker $(uname -n)"
    echo "scratch $scratch"
    echo "system $(. /etc/os-release && echo "$PRETTY_NAME") on $(uname -m)"
} >>"$report"

if own=$(mktemp -d "$scratch/site-check-XXXXXX") && mkdir -p "$own/a/b" &&
    echo '#!/bin/sh' >"$own/a/b/program"; then
    chmod +x "$own/a/b/program" && "$own/a/b/program" || status=$((status | 4))
else
    status=$((status | 2))
fi
[ -n "$own" ] && rm -r "$own"

for address in "${addresses[@]}"; do
    if ! timeout 10 bash -c ': </dev/tcp/"$0"' "$address"; then
        echo "unreached $address" >>"$report"
        status=$((status | 8))
    fi
done
exit $status
