// How the watch plugins speak to the runner: lines of JSON on standard error.
import { writeSync } from "node:fs"

const brief = (input) =>
  Object.fromEntries(Object.entries(input ?? {}).map(([name, value]) => [name, String(value).slice(0, 300)]))

export class Report {
  phase = "starting"
  #told = 0

  tell(fields) {
    this.#told = Date.now()
    try {
      writeSync(2, `${JSON.stringify(fields)}\n`)
    } catch {} // A full pipe must not fail the agent's turn.
  }

  // The same phase is told again at most once a second, as a sign of life.
  enter(phase) {
    if (phase !== this.phase || Date.now() - this.#told > 1000) this.tell({ type: "phase", phase })
    this.phase = phase
  }

  toolStart(tool, input) {
    this.tell({ type: "tool_start", tool, input: brief(input) })
  }
}
