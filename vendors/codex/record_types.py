"""The types of record in a rollout. A response item or an event is named with its own type, or with its item's."""


def _named(prefix: str, names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names.split())


READ = (
    _named("", "session_meta turn_context compacted token_usage_record inter_agent_communication")
    | _named(
        "response_item/",
        """message reasoning agent_message function_call function_call_output custom_tool_call custom_tool_call_output
        local_shell_call tool_search_call tool_search_output web_search_call image_generation_call""",
    )
    | _named(
        "event_msg/",
        """task_started turn_started task_complete turn_complete turn_aborted error token_count user_message
        thread_settings_applied thread_name_updated thread_rolled_back entered_review_mode sub_agent_activity
        exec_command_end patch_apply_end mcp_tool_call_end dynamic_tool_call_response
        UserMessage CommandExecution FileChange McpToolCall DynamicToolCall SubAgentActivity CollabAgentToolCall""",
    )
)
IGNORED = (
    _named("", "world_state inter_agent_communication_metadata retained_context security_risk_score realtime_item")
    | _named("response_item/", "additional_tools compaction compaction_summary context_compaction ghost_snapshot")
    | _named(
        "event_msg/",
        """agent_message agent_reasoning agent_reasoning_raw_content context_compacted exited_review_mode
        raw_response_completed thread_goal_updated undo_completed guardian_assessment web_search_end
        image_generation_end view_image_tool_call dynamic_tool_call_request collab_agent_spawn_end
        collab_agent_interaction_end collab_waiting_end collab_close_end collab_resume_end
        AgentMessage Reasoning Plan WebSearch ImageView ImageGeneration HookPrompt Extension ContextCompaction
        EnteredReviewMode ExitedReviewMode""",
    )
)
