# From here on the program's name means the real one, and builds see the PATH that they always do.
shimmed_path=$PATH
PATH=:$PATH:
while :; do
  case $PATH in
    *":$folder/bin:"*) PATH=${PATH%%":$folder/bin:"*}:${PATH#*":$folder/bin:"} ;;
    *) break ;;
  esac
done
PATH=${PATH#:}
PATH=${PATH%:}

# A runner that a test starts is that test's own business.
[ -z "$COUNTERSIGN_INSIDE_TESTS" ] || exec "$program" "$@"

# Makes an empty report for a runner, and prints its path.
new_report() {
  mktemp "$folder/results/$1-XXXXXX"
}
