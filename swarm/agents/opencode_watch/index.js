// For OpenCode 2, which loads a plugin only from a folder. It keeps a headless turn to its role, and tells the
// runner what `opencode run` keeps to itself: retries, subagents' usage and signs of life.
import { Report } from "./report.js"

const READING = ["read", "glob", "grep"]
const SPOKEN = ["user", "assistant", "compaction"]
const BILLED = /^session\.(step|compaction)\.(ended|failed)$/
const ANSWERING = /^session\.(text|reasoning|tool|compaction)\.(.*\.)?delta$/

const wildcard = (pattern) =>
  new RegExp(`^${pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".")}$`, "s")

const setup = async (ctx) => {
  const { writes, resumed, directory, server } = ctx.options
  const report = new Report()
  const tools = new Set()

  // `--session` makes a session that does not exist, and continues one that does in the folder where it began.
  await ctx.session.hook("prompt", async ({ sessionID }) => {
    if (sessionID !== resumed) return
    const hasBegun = (await ctx.session.context({ sessionID })).some(({ type }) => SPOKEN.includes(type))
    if (!hasBegun || ctx.location.directory !== directory) throw new Error("The conversation is not in this folder.")
  })

  await ctx.session.hook("context", ({ tools }) => {
    if (!writes) for (const name of Object.keys(tools)) if (!READING.includes(name)) delete tools[name]
  })
  await ctx.tool.hook("execute.before", ({ tool }) => {
    if (!writes && !READING.includes(tool)) throw new Error("You can only read.")
  })

  // Nobody is there to answer an "ask", so it is a refusal, except for the reading and editing that the job is.
  // A rule that asks about particular paths still refuses them.
  await ctx.permission.hook("evaluate", async (request) => {
    const { action, effect, resources, agent } = request
    const isTheJob = READING.includes(action) || (writes && (action === "edit" || action.startsWith(`${server}_`)))
    if (effect !== "ask" || !isTheJob) return
    const { permissions } = (await ctx.agent.get({ agentID: agent })).data
    const particular = permissions.filter((rule) => rule.resource !== "*" && wildcard(rule.action).test(action))
    const ruleFor = (resource) => particular.findLast((rule) => wildcard(rule.resource).test(resource))
    if (resources.every((resource) => (ruleFor(resource)?.effect ?? "allow") === "allow")) request.effect = "allow"
  })

  await ctx.session.hook("model.request", () => report.enter("asking"))

  const hear = ({ id, type, data }) => {
    if (type === "session.retry.scheduled")
      report.tell({ type: "retry", attempt: data.attempt - 1, wait: data.at - Date.now(), error: data.error })
    else if (BILLED.test(type) && data.tokens) {
      const step = type === "session.step.ended" ? data.assistantMessageID : id
      report.tell({ type: "spent", id: step, finish: data.finish, cost: data.cost, tokens: data.tokens })
    } else if (type === "session.tool.called") tools.add(data.id)
    else if (type === "session.tool.success" || type === "session.tool.failed") tools.delete(data.id)
    // Events can arrive after the next request has gone out, so the end of a tool does not end "asking".
    const isActive = ANSWERING.test(type) || type === "session.tool.called" || type === "session.tool.progress"
    if (isActive || (report.phase === "working" && !tools.size)) report.enter(tools.size ? "working" : "thinking")
  }
  await ctx.tool.hook("execute.before", ({ tool, input }) => report.toolStart(tool, input))

  const unloaded = new AbortController()
  ;(async () => {
    for await (const event of ctx.event.subscribe({ signal: unloaded.signal })) hear(event)
  })().catch(() => {})
  return () => unloaded.abort()
}

export default { id: "hiveswarm.watch", setup }
