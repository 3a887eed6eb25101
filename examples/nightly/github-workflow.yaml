# Copy to .github/workflows/, beside nightly/scenarios/ and nightly/waivers.yaml. It needs:
#   variable TWIN_SOURCE    what pip installs k8s-twin from: a wheel's address, or git+https://...
#   secret KUBECONFIG_READ  a kubeconfig bound to the role in examples/rbac/read.yaml
name: Nightly disruption rehearsal

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      update:
        description: Accept tonight's findings as the baseline
        type: boolean
        default: false

# The baseline lives in the repository: a cache could vanish, and take regressions with it.
permissions:
  contents: write

concurrency: nightly-rehearsal

jobs:
  regress:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install k8s-twin
        env:
          TWIN_SOURCE: ${{ vars.TWIN_SOURCE }}
        run: pip install "$TWIN_SOURCE"
      - name: Take a snapshot
        env:
          KUBECONFIG_READ: ${{ secrets.KUBECONFIG_READ }}
        run: |
          printf '%s' "$KUBECONFIG_READ" > "$RUNNER_TEMP/kubeconfig"
          twin snapshot --kubeconfig "$RUNNER_TEMP/kubeconfig" --out "$RUNNER_TEMP/cluster.json.gz"
      - name: Rehearse
        env:
          UPDATE: ${{ inputs.update && '--update' || '' }}
        run: >-
          twin regress audit nightly/scenarios --baseline nightly/baseline --waivers nightly/waivers.yaml
          --snapshot "$RUNNER_TEMP/cluster.json.gz" --out "$RUNNER_TEMP/report" -o markdown
          ${UPDATE:+"$UPDATE"} >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: nightly-report
          path: ${{ runner.temp }}/report
      - name: Keep the baseline and the history
        if: ${{ !cancelled() && hashFiles('nightly/baseline/*') != '' }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add nightly/baseline
          git diff --cached --quiet || git commit -m "Record the nightly rehearsal"
          git pull --rebase
          git push
