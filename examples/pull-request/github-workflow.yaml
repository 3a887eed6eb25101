# Copy to .github/workflows/. It needs:
#   variable TWIN_REPOSITORY  OWNER/NAME of the repository that has k8s-twin
#   variable TWIN_REF         the commit of it to run
#   cluster/snapshot.json.gz  from `twin snapshot`; a nightly job can keep it fresh
name: Disruption audit

on:
  pull_request:
    paths: ["deploy/**"]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.TWIN_REPOSITORY }}
          ref: ${{ vars.TWIN_REF }}
          path: .k8s-twin
      - name: Render the manifests
        run: kustomize build deploy/production > "$RUNNER_TEMP/manifests.yaml"
      - name: Audit the change
        id: twin
        uses: ./.k8s-twin
        with:
          snapshot: cluster/snapshot.json.gz
          files: ${{ runner.temp }}/manifests.yaml
      - name: Keep the report
        if: ${{ !cancelled() && steps.twin.outputs.report != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: audit-report
          path: ${{ steps.twin.outputs.report }}
