# Copy to .github/workflows/. It needs these variants in onefold.toml:
#
#   [variants.base]
#   command = ["python3", "adapter.py"]
#   git = "HEAD^1"    # the branch that the pull request goes into
#
#   [variants.pr]
#   command = ["python3", "adapter.py"]
name: Agent eval
on: pull_request
permissions:
  contents: read
jobs:
  try:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
      # onefold is built from its repository. Under Settings > Secrets and variables > Actions > Variables,
      # set ONEFOLD_GIT_URL to the URL that you cloned it from.
      - name: Install onefold
        run: cargo install --locked --git "$SOURCE" onefold
        env:
          SOURCE: ${{ vars.ONEFOLD_GIT_URL }}
      - name: Install the app
        run: pip install --requirement requirements.txt
      - name: Compare with the base branch
        run: onefold try pr --against base --ci --max-tokens 5000000 --summary "$GITHUB_STEP_SUMMARY"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
