name: Publish to the Comfy Registry

on:
  workflow_dispatch:
  release:
    types: [published]

permissions:
  contents: read

jobs:
  publish:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - name: Check that the owner's details are filled in
        run: |
          if grep -n '^[^#].*REPLACE-WITH' pyproject.toml; then
            echo "Fill in the lines above first. See docs/publishing.md."
            exit 1
          fi
      - uses: Comfy-Org/publish-node-action@v1
        with:
          personal_access_token: ${{ secrets.REGISTRY_ACCESS_TOKEN }}
