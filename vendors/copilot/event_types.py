"""The types of event that Copilot CLI stores. `status` names any other."""


def _types(**groups: str) -> frozenset[str]:
    return frozenset(f"{group}.{name}" for group, names in groups.items() for name in names.split())


READ = frozenset(["abort"]) | _types(
    assistant="message reasoning turn_start",
    permission="requested completed",
    session="""start resume shutdown error warning info model_change context_changed compaction_complete task_complete
        usage_record snapshot_rewind""",
    skill="invoked",
    subagent="started completed failed",
    system="message notification",
    tool="user_requested execution_start execution_complete",
    user="message",
)
IGNORED = _types(
    assistant="turn_end fusion_phase_completed fusion_phase_failed",
    external_tool="requested completed",
    hook="start end",
    permission="""carriedForward assentDetected contextualAuthorization messageAuthorization
        messageAuthorizationRead messageAuthorizationDegraded""",
    session="""auto_mode_resolved autopilot_objective_changed binary_asset canvas.recorded canvas.removed
        compaction_start completion_receipt context_cleared fusion_completed fusion_resolved fusion_route_failed handoff
        mode_changed mode_notice_delivered model_deselected permission_recovery permissions_changed plan_changed
        remote_steerable_changed schedule_cancelled schedule_created schedule_rearmed session_limits_changed truncation
        usage_checkpoint workspace_file_changed""",
    subagent="configured selected deselected",
    tool_search="activated",
)
