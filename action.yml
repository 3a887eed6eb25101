name: k8s-twin audit
description: Rehearse a pull request's manifests on a twin of your cluster, and fail on a new risk.
branding:
  icon: shield
  color: blue

inputs:
  snapshot:
    description: The cluster, as `twin snapshot` saved it. Several files go one to a line.
    required: true
  files:
    description: The changed manifests, as files or folders, one to a line.
    required: true
  profile:
    description: A profile, with what the snapshot cannot show.
    default: ""
  namespace:
    description: The namespace of manifests that name none.
    default: ""
  fail-on-unknown:
    description: Whether UNKNOWN fails the job; `true` or `false`.
    default: "true"
  python:
    description: The Python to install with, 3.11 or later.
    default: python3

outputs:
  verdict:
    description: PASS, FAIL or UNKNOWN; ERROR if there is no answer, as for bad input.
    value: ${{ steps.audit.outputs.verdict }}
  report:
    description: The path of report.html. Empty after ERROR.
    value: ${{ steps.audit.outputs.report }}
  json:
    description: The path of audit.json. Empty after ERROR.
    value: ${{ steps.audit.outputs.json }}

# Inputs reach a script only through `env`, so that their text is never run.
runs:
  using: composite
  steps:
    - name: Install k8s-twin
      id: install
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        SOURCE: ${{ github.action_path }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/k8s-twin.XXXXXX")
        # With -I, Python imports nothing from the pull request's checkout.
        "$PYTHON" -I -m venv "$venv"
        "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check "$SOURCE"
        echo "twin=$venv/bin/twin" >> "$GITHUB_OUTPUT"

    - name: Audit the change
      id: audit
      shell: bash
      env:
        TWIN: ${{ steps.install.outputs.twin }}
        SNAPSHOT: ${{ inputs.snapshot }}
        FILES: ${{ inputs.files }}
        PROFILE: ${{ inputs.profile }}
        NAMESPACE: ${{ inputs.namespace }}
        FAIL_ON_UNKNOWN: ${{ inputs.fail-on-unknown }}
      run: |
        refuse() {
          echo "verdict=ERROR" >> "$GITHUB_OUTPUT"
          echo "::error title=k8s-twin::$1"
          exit 2
        }
        # Add the flag once for each line of the text that is not blank.
        add() {
          local line
          while read -r line; do
            line=${line%$'\r'}
            if [[ -n $line ]]; then args+=("$1" "$line"); fi
          done <<< "$2"
        }

        # GitHub does not enforce `required`, and without a snapshot twin would look for a cluster.
        [[ $SNAPSHOT == *[![:space:]]* ]] || refuse "The input snapshot is empty; name a file."
        [[ $FILES == *[![:space:]]* ]] || refuse "The input files is empty; name the manifests."
        [[ $FAIL_ON_UNKNOWN =~ ^(true|false)$ ]] || refuse "fail-on-unknown must be true or false."

        work=$(mktemp -d "$RUNNER_TEMP/twin-audit.XXXXXX")
        args=(audit --fail-on new -o markdown --out "$work/out")
        add --snapshot "$SNAPSHOT"
        add -f "$FILES"
        add --profile "$PROFILE"
        add -n "$NAMESPACE"
        code=0
        "$TWIN" "${args[@]}" < /dev/null > "$work/summary.md" 2> "$work/log" || code=$?

        case $code in
          0) verdict=PASS ;;
          1) verdict=FAIL ;;
          3) verdict=UNKNOWN ;;
          *) verdict=ERROR ;;
        esac
        # Python also exits 1 if it cannot start the program.
        [[ -s $work/summary.md ]] || verdict=ERROR
        echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
        if [[ $verdict == ERROR ]]; then
          { printf '## k8s-twin gave no answer\n\n'; sed 's/^/    /' "$work/log"; } > "$work/summary.md"
        else
          printf 'report=%s\njson=%s\n' "$work/out/report.html" "$work/out/audit.json" >> "$GITHUB_OUTPUT"
        fi
        # GitHub drops a summary of over 1 MiB.
        head -c 1000000 "$work/summary.md" >> "$GITHUB_STEP_SUMMARY"

        # The log quotes the manifests, so the runner must take no commands from it.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        if [[ $verdict == ERROR ]]; then cat "$work/log"; else cat "$work/log" "$work/summary.md"; fi
        printf '\n::%s::\n' "$token"

        case $verdict:$FAIL_ON_UNKNOWN in
          PASS:*) exit 0 ;;
          UNKNOWN:false) echo "::warning title=k8s-twin::The twin cannot tell; see the summary." ;;
          *)
            echo "::error title=k8s-twin::The audit's verdict is $verdict; see the summary."
            exit $((code ? code : 4))
            ;;
        esac
