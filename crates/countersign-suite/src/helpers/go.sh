[ "$1" = test ] || exec go "$@"
shift
mode=brief
for word in "$@" $GOFLAGS; do
  case $mode:$word in
    *:-c | *:-n | *:-h | *:-list | *:-list=* | *:-json=false) exec go test "$@" ;;
    *:-json | *:--json | *:-json=true) mode=json ;;
    brief:-v | brief:-v=true | brief:-test.v) mode=verbose ;;
  esac
done
# `-C` must stay first.
if [ "$1" = -C ]; then
  cd "$2" && shift 2 || exit
fi

report=$(new_report go) && status=$(mktemp "$folder/status-XXXXXX") || exit
{
  COUNTERSIGN_INSIDE_TESTS=1 go test -json "$@"
  echo $? >"$status"
} | tee "$report" | awk -v mode="$mode" '
  # Turns the events back into what `go test` would have printed.
  function field(name) {
    if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    return substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
  }
  mode == "json" || !/^[{]/ { print; next }
  {
    text = field("Output")
    gsub(/\\\\/, "\001", text); gsub(/\\n/, "\n", text); gsub(/\\t/, "\t", text); gsub(/\\"/, "\"", text)
    gsub(/\\u003c/, "<", text); gsub(/\\u003e/, ">", text); gsub(/\\u0026/, "\\&", text)
    gsub(/\001/, "\\", text)
    test = field("Package") " " field("Test")
    action = field("Action")
    if (mode == "verbose") printf "%s", text
    else if (field("Test") == "") { if (text != "PASS\n") printf "%s", text }
    else if (action == "output") { if (text !~ /^=== /) held[test] = held[test] text }
    else if (action == "fail") { printf "%s", held[test]; delete held[test] }
    else if (action == "pass" || action == "skip") delete held[test]
  }
  END { for (test in held) printf "%s", held[test] }'
read -r code <"$status" || exit
exit "$code"
