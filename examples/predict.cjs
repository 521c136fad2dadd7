// Runs an exported table model in Node.js:
//   npm install onnxruntime-web
//   echo '[{"age": 41, "plan": "pro"}]' | node predict.cjs churn.onnx
const fs = require("node:fs");
const ort = require("onnxruntime-web");

async function predict(path, rows) {
  const session = await ort.InferenceSession.create(fs.readFileSync(path));
  const feed = {};
  for (const { name, type } of session.inputMetadata) {
    const cells = rows.map((row) => (type === "string" ? String(row[name] ?? "") : (row[name] ?? NaN)));
    feed[name] = new ort.Tensor(type, cells, [rows.length, 1]);
  }
  const plain = (value) => (typeof value === "bigint" ? Number(value) : value);
  const outputs = Object.entries(await session.run(feed));
  return Object.fromEntries(outputs.map(([name, tensor]) => [name, Array.from(tensor.data, plain)]));
}

predict(process.argv[2], JSON.parse(fs.readFileSync(0, "utf8"))).then((found) => {
  console.log(JSON.stringify(found));
});
