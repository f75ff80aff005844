"""The types of record in a transcript."""

_READ = "user assistant system attachment queue-operation summary ai-title custom-title continued-in api-request-route"
_IGNORED = """
    api-request api-request-blob api-request-shape api-request-resumed call-started progress last-prompt cost-state
    file-history-snapshot file-history-delta attribution-snapshot content-replacement fork-context-ref tools-used
    mode permission-mode repl-mode memory-mode agent-name agent-color agent-setting tag pr-link frame-link
    worktree-state relocated bridge-session session-owner atis-latch isolation-latch history-suppression
    speculation-accept marble-origami-commit marble-origami-snapshot marble-origami-reset
"""

READ, IGNORED = frozenset(_READ.split()), frozenset(_IGNORED.split())
