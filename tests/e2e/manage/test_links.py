"""The relay and the chat sockets, in the console."""

import socket

from playwright.sync_api import expect

from tests.support.browser import console
from tests.support.chat_sockets import SKERRY_ON_LOOPBACK, Discord
from tests.support.console import go, portrait, press, row, submit
from tests.support.server import ok
from tests.support.sshd import Sshd


def test_the_settings_show_the_public_address_and_follow_the_relay(browser, own_server):
    with Sshd() as sshd, socket.create_server(("127.0.0.1", sshd.remote_port)) as holder:
        server = own_server({"SKERRY_PUBLIC_URL": "https://relay.example.com"}, command=sshd.command)
        with console(browser, server) as page:
            go(page, "settings")
            section = page.get_by_role("region", name="Public address")
            expect(section).to_contain_text("https://relay.example.com")
            expect(section).to_contain_text("holds that port")
            section.scroll_into_view_if_needed()
            portrait(page, "settings-relay")
            holder.close()
            expect(section).to_contain_text("Connected", timeout=60_000)  # the relay may be in its longest pause


def test_a_trigger_says_why_its_socket_is_refused_until_the_token_is_replaced(browser, own_server):
    server = own_server(command=SKERRY_ON_LOOPBACK)
    with Discord() as discord, console(browser, server) as page:
        go(page, "triggers")
        press(page, "New adapter")
        gateway = {"Service": "Discord", "Receives": "Channel messages, through the Gateway"}
        submit(page, {"Id": "guild", **gateway, "Bot token": "wrong"})
        expect(page.get_by_role("table", name="Messaging adapters")).to_contain_text("Idle")
        ok(server.api.patch("/messaging-adapters/guild", json=discord.adapter | {"botToken": "wrong"}))
        trigger = {"name": "Support", "kind": "messaging", "modeId": "general", "prompt": "{{message.text}}"}
        ok(server.api.post("/triggers", json=trigger | {"messagingAdapterId": "guild"}), 201)
        expect(row(page, "Support")).to_contain_text("Discord refused the bot token")
        portrait(page, "triggers-socket-refused")
        press(page, "Edit guild")
        press(page, "Replace Bot token")
        portrait(page, "adapter-socket")
        submit(page, {"Bot token": discord.token})
        expect(page.get_by_role("table", name="Messaging adapters")).to_contain_text("Connected")
        expect(row(page, "Support")).not_to_contain_text("refused")
