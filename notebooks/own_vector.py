# /// script
# [tool.marimo.display]
# theme = "system"
# ///

import marimo

app = marimo.App(app_title="Your own vector")


@app.cell
def _():
    from functools import cache
    from html import escape

    import marimo as mo

    import graft

    def notice(message, kind="danger"):
        """Shows a message as plain text. `marimo run` would hide an error that was raised."""
        return mo.callout(mo.Html(f"<p>{escape(str(message))}</p>"), kind=kind)

    mo.md("""
    # Your own vector, in TransformerLens and nnsight

    A graft replaces one hidden state of the model with a vector. First, here is what the built-in vectors recover in
    the recorded demo, which needs no model.
    """)
    return cache, graft, mo, notice


@app.cell
def _(graft, mo, notice):
    try:
        run = graft.demo(report=False)
    except Exception as _error:
        mo.stop(True, notice(_error))
    # Each problem that a graft recovered, and the first such graft. Only a graft's name has an @ in it.
    recovering = {}
    for _row in run.table("problems").query("verdict == 'recovered'").itertuples():
        if _grafts := [arm for arm in _row.right_arms if "@" in arm]:
            recovering[_row.problem_id] = _grafts[0]
    problem = mo.ui.dropdown(list(recovering), next(iter(recovering)), label="A problem that a graft recovered")
    mo.vstack([run.figure("layers"), problem])
    return problem, recovering, run


@app.cell
def _(problem, recovering, run):
    view = run.show(problem.value, ["greedy", recovering[problem.value]])
    view
    return


@app.cell
def _(mo):
    def recent(site, rng):
        mean = site.states[-6:-1].mean(0)
        return mean * site.last.norm() / mean.norm()

    model_name = str(mo.cli_args().get("model", "HuggingFaceTB/SmolLM2-135M-Instruct"))
    max_new_tokens = mo.cli_args().get("max-new-tokens", 256)
    strength = mo.ui.slider(0, 1, 0.25, 1, label="Strength", show_value=True)
    _words = mo.md("""
    ## Try your own

    A vector is a function, defined once for both libraries. This notebook's `recent` keeps the state's norm, and points
    it at the mean of the prompt's last few positions. The button grafts it at the middle block, on the problem above.
    That needs the `lens` and `nnsight` extras, and SmolLM2-135M-Instruct or the model given as `-- --model NAME`.
    """)
    mo.vstack([_words, strength])
    return max_new_tokens, model_name, recent, strength


@app.cell
def _(mo):
    start = mo.ui.run_button(label="Load the model and decode")
    start
    return (start,)


@app.cell
def _(cache):
    @cache
    def load(name):
        import torch
        from nnsight import TransformersModel
        from transformer_lens.model_bridge import TransformerBridge
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(name)
        bridge = TransformerBridge.boot_transformers(name, dtype=torch.float32, device="cpu")
        traced = TransformersModel(name, tokenizer=tokenizer, task="text-generation", dtype=torch.float32, device="cpu")
        return tokenizer, bridge, traced

    return (load,)


@app.cell
def _(graft, load, mo, model_name, notice, problem, recent, run, start, strength):
    mo.stop(not start.value)
    _question = next(each.question for each in run.problems if each.id == problem.value)
    _chat = [{"role": "user", "content": run.settings["prompt"].replace("{question}", _question)}]
    try:
        with mo.status.spinner("The model is loading."):
            tokenizer, bridge, traced = load(model_name)
        ids = tokenizer.apply_chat_template(_chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    except Exception as _error:
        mo.stop(True, notice(_error))
    layer = bridge.cfg.n_layers // 2
    graft.vector("recent")(recent)  # it also works as a decorator
    blend = f"recent*{strength.value:g}"
    return blend, bridge, ids, layer, tokenizer, traced


@app.cell
def _(blend, bridge, graft, ids, layer, max_new_tokens, mo):
    def generate():
        return bridge.generate(ids, max_new_tokens=max_new_tokens, do_sample=False, verbose=False)[0, ids.shape[1] :]

    with mo.status.spinner("TransformerLens is decoding."):
        plain_tokens = generate()
        # The graft is a hook on the block's hook_out, so your own hooks and caches see it.
        with graft.grafted(bridge, blend, layer=layer):
            _, _activations = bridge.run_with_cache(ids)
            lens_tokens = generate()
    lens_state = _activations[f"blocks.{layer}.hook_out"][0, -1]
    return lens_state, lens_tokens, plain_tokens


@app.cell
def _(blend, graft, ids, layer, max_new_tokens, mo, traced):
    def run_traced():
        with traced.generate({"input_ids": ids}, max_new_tokens=max_new_tokens, do_sample=False) as tracer:
            with graft.grafted(traced, blend, layer=layer):
                state = traced.model.layers[layer].output[0, -1].save()
                tokens = tracer.result[0, ids.shape[1] :].save()
        return state, tokens

    with mo.status.spinner("nnsight is decoding."):
        traced_state, traced_tokens = run_traced()
    return traced_state, traced_tokens


@app.cell
def _(blend, layer, lens_state, lens_tokens, mo, plain_tokens, problem, run, tokenizer, traced_state, traced_tokens):
    _apart = ((lens_state - traced_state).norm() / lens_state.norm()).item()
    _shared = min(len(lens_tokens), len(traced_tokens))
    agree = lens_tokens[:_shared].tolist() == traced_tokens[:_shared].tolist()
    _tokens = {"No graft": plain_tokens, f"{blend}@{layer}": lens_tokens}
    if not agree:
        _tokens["The same graft in nnsight"] = traced_tokens
    _replies = {name: tokenizer.decode(tokens, skip_special_tokens=True) for name, tokens in _tokens.items()}
    own_view = run.show(problem.value, arms=[], replies=_replies)
    _words = mo.md(f"""
    TransformerLens and nnsight give {"the same" if agree else "different"} tokens under the graft, and their grafted
    states are {_apart:.0e} of their norm apart.

    One reply proves nothing, since any change rolls the dice again. To set the vector against the controls on a whole
    set of problems, call `graft.run(model=bridge, grafts="recent,avg")`.
    """)
    mo.vstack([own_view, _words])
    return


if __name__ == "__main__":
    app.run()
