#!/usr/bin/env bash
# One cycle of the Guardian in guardian_cycle.py, from a shell.
#
#     guardian_cycle.sh FOLDER CYCLE
#
# FOLDER keeps the state, and a program named claude, such as one that testing.fake_cli made.
set -u
folder=$1
export FAILURE_POLICY_STORE="sqlite:///$folder/state.db" FAILURE_POLICY_CYCLE=$2

# Each command prints one JSON object. This script goes by exit statuses and logs the objects.
fp() { failure-policy "$@" >>"$folder/decisions.jsonl"; }
member() { python3 -c 'import json, sys; j = json.load(sys.stdin); print(*'"$1"', sep="\n")'; }

code_of() {
  case $1 in
    bounty-1/sub-a) echo "while True: pass" ;;
    bounty-2/sub-a) echo "raise SystemExit('API Error: 401 Invalid API key')" ;;
    *) echo "answer = 42" ;;
  esac
}

run_submission() {
  local bounty=$1 item=$2
  fp require "$bounty" sandbox -- python3 -I -c pass || return
  fp consume "$bounty" "$item" --limit 2 || return
  # Only a stand-in: a real Guardian isolates the code. If it never starts, that is a blocker.
  local code=$(code_of "$bounty/$item")$'\n'"assert answer == 42" ran
  ran=$(failure-policy step "$bounty" run --item "$item" --untrusted -- \
    timeout 3 python3 -I -c "$code") || return
  # The sandbox works, so what happened, even a hang, is the Submission's own result.
  if [ "$(member '[j["exit_code"]]' <<<"$ran")" = 0 ]; then
    fp record "$bounty" run --item "$item" --passed
  else
    fp record "$bounty" run --item "$item" --failed "its answer is not 42"
  fi
}

judge() {
  local bounty=$1 filed=("${@:2}") item gate winner
  fp begin "$bounty" --rule earliest_valid --needs sandbox --item "${filed[@]}" || return
  fp step "$bounty" read --provider claude --tool claude -- \
    "$folder/claude" -p "Read the bounty" || return
  for item in $(failure-policy gate "$bounty" | member 'j["waiting_on"]'); do
    fp gate "$bounty" || run_submission "$bounty" "$item"
  done
  gate=$(failure-policy gate "$bounty") || return
  if fp step "$bounty" verdict --once; then
    winner=$(member 'j["winners"]' <<<"$gate")
    echo "  Verdict on $bounty: ${winner:-no valid item}"
    fp record "$bounty" verdict --done
  fi
}

judge bounty-1 sub-a=1 sub-b=2
judge bounty-2 sub-a=1
judge bounty-3 sub-a=2 sub-b=1

send_reports() {
  local outbox id
  outbox=$(failure-policy outbox)
  member '[r["operator"] for r in j["reports"]]' <<<"$outbox" | sed -n 's/^./  | &/p' &&
    for id in $(member '[r["id"] for r in j["reports"]]' <<<"$outbox"); do
      fp outbox --ack "$id"
    done
}

fp finish # this ends the subjects, and so reports any doubt
send_reports
ending=$(failure-policy finish)
status=$?
echo "  exit $status, $(member '[j["last_line"]]' <<<"$ending")"
exit $status
