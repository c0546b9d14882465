// Hiveswarm's plugin for OpenCode. It passes events to `swarm hook`, which holds all the rules.
import { spawn } from "node:child_process"

const COMMAND = __COMMAND__
const WATCHED = new RegExp(__WATCHED__, "i")

export const Hiveswarm = async ({ client, directory }) => {
  const listening = new Map() // session id -> how to stop waiting for its mail
  const settings = new Map() // session id -> the agent and model of its last prompt
  const interrupted = new Set()

  // If the hook fails, the agent carries on without it.
  const hook = (event, sessionID, fields, signal) =>
    new Promise((resolve) => {
      const child = spawn(COMMAND[0], COMMAND.slice(1), { cwd: directory, signal })
      const printed = { stdout: "", stderr: "" }
      const failed = (why) => {
        const body = { service: "hiveswarm", level: "error", message: `${event} hook: ${why}` }
        if (!signal?.aborted) client.app.log({ body }).catch(() => {})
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

  const listen = async (id) => {
    listening.get(id)?.abort()
    const stop = new AbortController()
    listening.set(id, stop)
    const session = await client.session.get({ path: { id } })
    if (session.data?.parentID) return // a subagent that has returned has nobody to report to
    const { reason } = await hook("Stop", id, {}, stop.signal)
    if (!reason || stop.signal.aborted) return
    // The same agent and model as before, so that a wake-up never turns a read-only session into a writer.
    const { agent, model } = settings.get(id) ?? {}
    await client.session.promptAsync({ path: { id }, body: { agent, model, parts: [{ type: "text", text: reason }] } })
  }

  return {
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (!WATCHED.test(tool)) return
      const answer = await hook("PreToolUse", sessionID, { tool_name: tool, tool_input: args })
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason)
      Object.assign(args, answer.updatedInput)
    },

    "tool.execute.after": async ({ tool, sessionID, args }, output) => {
      if (!output) return
      const isMcp = Array.isArray(output.content)
      const reply = isMcp ? output.content[0]?.text : undefined
      const fields = { tool_name: tool, tool_input: args, tool_response: reply }
      const { additionalContext: text } = await hook("PostToolUse", sessionID, fields)
      if (text && isMcp) output.content.push({ type: "text", text })
      else if (text) output.output += `\n\n${text}`
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      listening.get(sessionID)?.abort()
      interrupted.delete(sessionID)
      settings.set(sessionID, { agent: message.agent, model: message.model })
      const last = parts.at(-1)
      const { additionalContext: text } = await hook("UserPromptSubmit", sessionID, { prompt: last?.text })
      if (text && last)
        parts.push({ id: `${last.id}0`, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.SWARM_CONVERSATION = sessionID
    },

    event: async ({ event }) => {
      const id = event.properties?.sessionID ?? event.properties?.info?.id
      if (event.type === "session.deleted") listening.get(id)?.abort()
      if (event.type === "session.error") interrupted.add(id) // the user stopped it, or the provider did
      if (event.type === "session.idle" && !interrupted.has(id) && !process.env.SWARM_WORKER)
        listen(id).catch(() => {})
    },
  }
}
