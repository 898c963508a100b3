# A scratch copy may have the starting tests' dependencies, which its lock file no longer lists.
if [ -n "$COUNTERSIGN_COPY" ]; then
  for word; do
    shift
    case $word in
      --locked) ;;
      --frozen) export CARGO_NET_OFFLINE=true ;;
      *) set -- "$@" "$word" ;;
    esac
  done
fi

subcommand=
for word; do
  case $subcommand:$word in
    *:--no-run | *:--list | *:--help | *:-h | test:--message-format* | test:--format*) exec cargo "$@" ;;
    :test | :t) subcommand=test ;;
    :nextest) subcommand=nextest ;;
    nextest:run | nextest:r) subcommand=nextest-run ;;
    :[+-]* | :always | :never | :auto | :*=*) ;;
    :*) exec cargo "$@" ;;
  esac
done

case $subcommand in
  test)
    # Every test program must run, name each test, and keep the tests' own output apart.
    place=before
    for word; do
      shift
      case $place:$word in
        *:-q | *:--quiet | *:--no-fail-fast | *:--nocapture | *:--no-capture) ;;
        before:test | before:t) place=after && set -- "$@" test --no-fail-fast ;;
        *) set -- "$@" "$word" ;;
      esac
    done
    unset RUST_TEST_NOCAPTURE
    report=$(new_report cargo) && status=$(mktemp "$folder/status-XXXXXX") || exit
    {
      COUNTERSIGN_INSIDE_TESTS=1 CARGO_TERM_QUIET=false cargo "$@" 2>&1
      echo $? >"$status"
    } | tee "$report"
    read -r code <"$status" || exit
    [ "$code" -gt 128 ] || printf '\ncountersign: cargo has ended\n' >>"$report"
    exit "$code"
    ;;
  nextest-run)
    report=$(new_report nextest) && settings=$(mktemp "$folder/nextest-XXXXXX") || exit
    printf "[profile.default]\nfail-fast = false\njunit.path = '''%s'''\n" "$report" >"$settings"
    for word; do
      shift
      set -- "$@" "$word"
      case $subcommand:$word in
        nextest-run:run | nextest-run:r)
          subcommand=
          set -- "$@" --tool-config-file "countersign:$settings"
          ;;
      esac
    done
    COUNTERSIGN_INSIDE_TESTS=1 cargo "$@"
    code=$?
    # The project's own settings may send the report elsewhere.
    [ -s "$report" ] || ! grep -qs junit .config/nextest.toml || rm "$report"
    exit "$code"
    ;;
esac
exec cargo "$@"
