#!/usr/bin/env bash
# One cycle of the Guardian in guardian_cycle.py, from a shell. It exits with the cycle's status.
#
#     guardian_cycle.sh FOLDER CYCLE
#
# FOLDER keeps the state, and a program named claude, such as one that testing.fake_cli made.
# Verdicts go to FOLDER/verdicts, and reports to FOLDER/reports.
set -u
cd "$1" || exit
export FAILURE_POLICY_STORE=sqlite:///state.db FAILURE_POLICY_CYCLE=$2

code_of() {
  case $1 in
    bounty-1/sub-a) echo "while True: pass" ;;
    bounty-2/sub-a) echo "raise SystemExit('API Error: 401 Invalid API key')" ;;
    *) echo "answer = 42" ;;
  esac
  echo "assert answer == 42"
}

judge() {
  local bounty=$1 filed=("${@:2}") item
  failure-policy begin "$bounty" --rule earliest_valid --item "${filed[@]}" || return
  failure-policy step "$bounty" read --provider claude -- ./claude -p "Read the bounty" || return
  for item in "${filed[@]%=*}"; do
    # Only a stand-in: a real Guardian isolates the code.
    failure-policy run-item "$bounty" "$item" --limit 2 --timeout 3 --check 'python3 -I -c pass' \
      -- python3 -I -c "$(code_of "$bounty/$item")"
  done
  failure-policy verdict "$bounty" -- \
    sh -c 'echo "Verdict on $0: ${FAILURE_POLICY_WINNERS:-no valid item}" >>verdicts' "$bounty"
}

judge bounty-1 sub-a=1 sub-b=2
judge bounty-2 sub-a=1
judge bounty-3 sub-b=1 sub-a=2
failure-policy finish --send 'tee -a reports'
