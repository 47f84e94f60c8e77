version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      # Messages are sentences for users, and may start with a name such as Salesforce.
      checks: [all, -ST1005]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
