# The last step of action.yml. It takes the binary's path, and the action's inputs as GATE_* variables.
set -eu

# Succeeds if the input called $1 has the value true. A typing error must not switch a safeguard off.
is_on() {
  case "$2" in
    true) return 0 ;;
    false) return 1 ;;
  esac
  echo "The input $1 must be true or false." >&2
  exit 2
}

set -- "$1" verify --require complete "--bundle=$GATE_BUNDLE" "--base=$GATE_BASE" "--summary=$GITHUB_STEP_SUMMARY"
if is_on run-checks "$GATE_RUN_CHECKS"; then set -- "$@" --run-checks; fi
if is_on no-exceptions "$GATE_NO_EXCEPTIONS"; then set -- "$@" --no-exceptions; fi
if [ -n "$GATE_SIGNERS" ]; then set -- "$@" "--signers=$GATE_SIGNERS"; fi

# The report quotes a pull request's text, which the runner must not read as its own commands.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
trap 'echo "::$token::"' EXIT
"$@"
