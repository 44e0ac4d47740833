// Drives an official TypeScript client: node client.ts 1|2 < SCRIPT
//
// It connects, lists the tools, makes the script's calls and prints a
// transcript. harness/official.go declares both shapes.
import { json } from "node:stream/consumers";
import { callback, signIn } from "./forms.ts";
import { Login } from "./login.ts";
import { type Call, Session, type User } from "./session.ts";

interface Script {
  url: string;
  token?: string;
  user?: string;
  calls: Call[];
  answers?: ReturnType<User>[];
}

const script = (await json(process.stdin)) as Script;
const options = script.token
  ? { requestInit: { headers: { Authorization: `Bearer ${script.token}` } } }
  : { authProvider: new Login({ redirectURI: callback, noRefresh: true }, (url) => signIn(url, script.user ?? "")) };

const questions: string[] = [];
const { answers } = script;
const user: User | undefined = answers && ((message) => answers[questions.push(message) - 1]);

const session = new Session(process.argv[2], script.url, { ...options, user });
const { tools } = await session.listTools();
const results: unknown[] = [];
for (const call of script.calls) {
  results.push(await session.callTool(call));
}
const revision = session.revision();
await session.close();
console.log(JSON.stringify({ revision, tools, results, questions }));
