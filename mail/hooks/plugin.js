// Hiveswarm's plugin for OpenCode 1 and 2. It passes events to `swarm hook`, which holds all the rules.
import { spawn } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"

const COMMAND = __COMMAND__
const WATCHED = new RegExp(__WATCHED__, "i")
const SERVER = "hiveswarm"
const CALL_MS = 3_600_000

const hooksIn = (directory, logError) => {
  const listening = new Map() // session id -> how to stop waiting for its mail

  // If the hook fails, the agent carries on without it.
  const hook = (event, sessionID, fields, signal) =>
    new Promise((resolve) => {
      const child = spawn(COMMAND[0], COMMAND.slice(1), { cwd: directory, signal })
      const printed = { stdout: "", stderr: "" }
      const failed = (why) => {
        if (!signal?.aborted) logError(`${event} hook: ${why}`)
        resolve({})
      }
      for (const name of ["stdout", "stderr"])
        child[name].setEncoding("utf8").on("data", (text) => (printed[name] += text))
      child.on("error", failed)
      child.on("close", (code) => {
        if (code !== 0) return failed(printed.stderr)
        try {
          const answer = JSON.parse(printed.stdout || "{}")
          resolve(answer.hookSpecificOutput ?? answer)
        } catch (error) {
          failed(error)
        }
      })
      child.stdin.on("error", () => {})
      child.stdin.end(JSON.stringify({ hook_event_name: event, session_id: sessionID, cwd: directory, ...fields }))
    })

  const stopListening = (id) => listening.get(id)?.abort()

  return {
    stopListening,
    close: () => listening.forEach((stop) => stop.abort()),

    // Returns the arguments to change, or throws to block the call.
    beforeTool: async (id, tool, input) => {
      if (!WATCHED.test(tool)) return {}
      const answer = await hook("PreToolUse", id, { tool_name: tool, tool_input: input })
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason)
      return answer.updatedInput ?? {}
    },

    afterTool: async (id, tool, input, reply) =>
      (await hook("PostToolUse", id, { tool_name: tool, tool_input: input, tool_response: reply })).additionalContext,

    onPrompt: async (id, prompt) => {
      stopListening(id)
      const answer = await hook("UserPromptSubmit", id, { prompt })
      if (answer.decision === "block") throw new Error(answer.reason)
      return answer.additionalContext
    },

    // Waits for mail, and returns the words to wake the session with, if any.
    listen: async (id, getSession) => {
      if (process.env.SWARM_WORKER) return
      stopListening(id)
      const stop = new AbortController()
      listening.set(id, stop)
      if ((await getSession())?.parentID) return // A subagent that has returned has nobody to report to.
      const { reason } = await hook("Stop", id, {}, stop.signal)
      return stop.signal.aborted ? undefined : reason
    },
  }
}

// OpenCode 1 calls this.
const server = async ({ client, directory }) => {
  const hooks = hooksIn(directory, (message) =>
    client.app.log({ body: { service: SERVER, level: "error", message } }).catch(() => {}),
  )
  const settings = new Map() // session id -> the agent and model of its last prompt
  const interrupted = new Set()

  const wakeForMail = async (id) => {
    const text = await hooks.listen(id, async () => (await client.session.get({ path: { id } })).data)
    // The same agent and model as before, so that a wake-up never turns a read-only session into a writer.
    const body = { ...settings.get(id), parts: [{ type: "text", text }] }
    if (text) await client.session.promptAsync({ path: { id }, body })
  }

  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      Object.assign(args, await hooks.beforeTool(sessionID, tool, args))
    },

    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (!output) return
      const isMcp = Array.isArray(output.content)
      const text = await hooks.afterTool(sessionID, tool, args, isMcp ? output.content[0]?.text : undefined)
      if (text && isMcp) output.content.push({ type: "text", text })
      else if (text) output.output += `\n\n${text}`
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      interrupted.delete(sessionID)
      settings.set(sessionID, { agent: message.agent, model: message.model })
      const last = parts.at(-1)
      const text = await hooks.onPrompt(sessionID, last?.text)
      if (text && last)
        parts.push({ id: `${last.id}0`, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.SWARM_CONVERSATION = sessionID
    },

    event: async ({ event }) => {
      const id = event.properties?.sessionID ?? event.properties?.info?.id
      if (event.type === "session.deleted") hooks.stopListening(id)
      if (event.type === "session.error") interrupted.add(id) // the user stopped it, or the provider did
      if (event.type === "session.idle" && !interrupted.has(id)) wakeForMail(id).catch(() => {})
    },
  }
}

// OpenCode 2 calls this.
const setup = async (ctx) => {
  const hooks = hooksIn(ctx.location.directory, (message) => console.error(`${SERVER}: ${message}`))
  const ours = new Set() // Its service tells every project's plugin of every session.

  // Version 1's one time-out also limits each call here, and progress does not extend it. A call may run the tests.
  await ctx.mcp.transform((servers) => {
    if (servers.get(SERVER)) servers.update(SERVER, (ours) => (ours.timeout = { ...ours.timeout, execution: CALL_MS }))
  })

  // It asks the model without waiting for MCP servers, so a first turn would lack our tools.
  const serverIsReady = async () => {
    const status = async () => (await ctx.mcp.list()).data.find(({ name }) => name === SERVER)?.status.status
    const hasTools = async () => (await ctx.tool.list()).some(({ id }) => id.startsWith(`${SERVER}_`))
    while ((await status()) === "pending") await sleep(20) // The server's own time-out ends this.
    for (let tries = 0; tries < 250 && (await status()) === "connected" && !(await hasTools()); tries++) await sleep(20)
  }

  await ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    const [text] = await Promise.all([hooks.onPrompt(sessionID, prompt.text), serverIsReady()])
    if (text) await ctx.session.synthetic({ sessionID, text, resume: false })
  })

  await ctx.session.hook("context", ({ sessionID }) => void ours.add(sessionID))

  await ctx.tool.hook("execute.before", async (call) => {
    const changed = await hooks.beforeTool(call.sessionID, call.tool, call.input)
    if (Object.keys(changed).length) call.input = { ...call.input, ...changed }
  })

  await ctx.tool.hook("execute.after", async (call) => {
    if (call.status !== "completed" || call.codemode) return // The model does not see the result of a script's call.
    const { content = [] } = call.result
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
    const reply = call.tool.startsWith(`${SERVER}_`) ? parts[0]?.text : undefined
    const text = await hooks.afterTool(call.sessionID, call.tool, call.input, reply)
    if (text) call.result = { ...call.result, content: [...parts, { type: "text", text: `\n\n${text}` }] }
  })

  const wakeForMail = async (sessionID) => {
    const text = await hooks.listen(sessionID, () => ctx.session.get({ sessionID }))
    if (text) await ctx.session.synthetic({ sessionID, text, description: "Hiveswarm mail" })
  }

  const unloaded = new AbortController()
  ;(async () => {
    for await (const { type, data } of ctx.event.subscribe({ signal: unloaded.signal })) {
      if (type === "session.execution.started" || type === "session.deleted") hooks.stopListening(data.sessionID)
      if (type === "session.execution.succeeded" && ours.has(data.sessionID)) wakeForMail(data.sessionID).catch(() => {})
    }
  })().catch(() => {})
  return () => {
    unloaded.abort()
    hooks.close()
  }
}

export default { id: SERVER, server, setup }
