own=
previous=
for word; do
  case $word in
    -N | --show-only* | --version | --help* | -S | --script | --build-and-test) exec ctest "$@" ;;
  esac
  [ "$previous" != --output-junit ] || own=$word
  [ "$previous" != --test-dir ] || test_folder=$word
  previous=$word
done
ctest --help | grep -q -e --output-junit || exec ctest "$@"

report=$(new_report ctest) || exit
export COUNTERSIGN_INSIDE_TESTS=1
[ -n "$own" ] || exec ctest "$@" --output-junit "$report"
ctest "$@"
code=$?
(cd "${test_folder:-.}" && cp "$own" "$report")
exit "$code"
