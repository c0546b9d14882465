// For OpenCode 1. It tells the runner what `opencode run` keeps to itself: retries, subagents' usage and signs of life.
import { Report } from "./report.js"

const AGENT = "hiveswarm-headless"

export const HiveswarmWatch = async () => {
  if (process.env.SWARM_RESTORE_ONLINE) delete process.env.npm_config_offline
  const report = new Report()
  const tools = new Set()

  return {
    config: async (config) => {
      // Take over the user's model and rules. Nobody is there to answer an "ask", so it is a refusal,
      // except for the reading and editing that the job is.
      const { agent: { build = {}, [AGENT]: agent }, permission: general = {} } = config
      const user = { ...general, ...build.permission }
      const rules = (given) => (typeof given === "string" ? { "*": given } : (given ?? {}))
      const ours = agent.permission
      for (const name of Object.keys(ours)) {
        if (name === "*" || rules(ours[name])["*"] !== "allow") continue
        const theirs = Object.entries(rules(user[name] ?? user["*"]))
        const kept = theirs.filter(([path, rule]) => path !== "*" || rule === "deny")
        ours[name] = { ...rules(ours[name]), ...Object.fromEntries(kept) }
      }
      const others = Object.entries(build.permission ?? {}).filter(([name]) => !(name in ours))
      agent.permission = { ...Object.fromEntries(others), ...ours }
      if (build.model) agent.model = build.model
    },

    "chat.params": async () => report.enter("asking"),

    event: async ({ event: { type, properties: { part, status } = {} } }) => {
      if (type === "session.status" && status.type === "retry") report.tell({ ...status, wait: status.next - Date.now() })
      if (type === "message.part.delta") report.enter(tools.size ? "working" : "thinking")
      if (type !== "message.part.updated") return
      if (part.type === "step-finish") report.tell({ type: "step_finish", part })
      if (part.type === "tool" && part.state.status === "running") {
        if (!tools.has(part.id)) report.toolStart(part.tool, part.state.input)
        tools.add(part.id)
      } else if (part.type === "tool") tools.delete(part.id)
      if (report.phase !== "starting") report.enter(tools.size ? "working" : "thinking")
    },
  }
}
