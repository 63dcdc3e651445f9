import httpx

from threadwarden.bot.setup.demo.model import ScriptedModel


def test_a_request_for_a_title_leaves_a_reaction_to_the_turn():
    def reply(text, **more):
        body = {"input": [{"role": "user", "content": [{"text": text}]}], **more}
        return httpx.post(f"http://127.0.0.1:{model.server_port}/v1/responses", json=body).text

    with ScriptedModel() as model:
        model.react("try again", "@say Fixed.")

        assert "Fixed." not in reply("Give a title to: try again")
        assert "Fixed." in reply("try again", tools=[{"name": "exec_command"}])
