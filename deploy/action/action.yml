name: RunLore preflight
description: Comments on a pull request with its risk, and reports how its deploy went.
inputs:
  url:
    description: Where the runner reaches the RunLore daemon.
    required: true
  token:
    description: The token that preflight.token_env or server.api_token_env names.
    required: true
  outcome:
    description: >-
      Leave it out to rate a pull request. After a deploy, `deployed` leaves the outcome to RunLore,
      and `success` or `failure` settles it.
    default: ""
  cause:
    description: Why it failed.
    default: ""
  manifests:
    description: A file of rendered manifests to compare, in place of the changed YAML files.
    default: ""
  old-manifests:
    description: The same file for the base branch, which shows what is deleted.
    default: ""
  namespace:
    description: The namespace of manifests that name none.
    default: ""
  fail-on-high:
    description: Fail the step if the risk is high.
    default: "false"
  github-token:
    description: Writes the comment, and finds a commit's pull request.
    default: ${{ github.token }}
outputs:
  risk:
    description: high, low or unknown.
    value: ${{ steps.preflight.outputs.risk }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/runlore"
        "$RUNNER_TEMP/runlore/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../.."
    # Inputs travel as variables, and the script reads the pull request from the event's file.
    - id: preflight
      shell: bash
      env:
        RUNLORE_URL: ${{ inputs.url }}
        RUNLORE_TOKEN: ${{ inputs.token }}
        RUNLORE_OUTCOME: ${{ inputs.outcome }}
        RUNLORE_CAUSE: ${{ inputs.cause }}
        RUNLORE_MANIFESTS: ${{ inputs.manifests }}
        RUNLORE_OLD_MANIFESTS: ${{ inputs.old-manifests }}
        RUNLORE_NAMESPACE: ${{ inputs.namespace }}
        RUNLORE_FAIL_ON_HIGH: ${{ inputs.fail-on-high }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        "$RUNNER_TEMP/runlore/bin/python" -I "$GITHUB_ACTION_PATH/preflight.py"
