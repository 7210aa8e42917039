def test_an_operator_reviews_and_an_admin_improves(api, add_recipe, bad):
    add_recipe(api.service, "reviewed")
    inspection = api.inspect(bad, "reviewed")
    path = f"/inspections/{inspection['id']}"

    def waiting():
        queue = api.operator.get("/review-queue", params={"recipe": "reviewed"}).json()
        return [each["id"] for each in queue["inspections"]]

    assert waiting() == [inspection["id"]]
    for client, given in ((api.operator, [inspection["id"]]), (api.admin, [])):
        claimed = client.post("/review-queue/claims", params={"recipe": "reviewed"}).json()
        assert [each["id"] for each in claimed["inspections"]] == given
    outside = {"decision": "missed", "boxes": [{"x": 120, "y": 0, "width": 20, "height": 20}]}
    assert api.operator.post(f"{path}/reviews", json=outside).status_code == 422
    comma = {"content": '{"decision": "missed",}', "headers": {"Content-Type": "application/json"}}
    assert "not JSON at character 2" in api.operator.post(f"{path}/reviews", **comma).text
    assert api.admin.post("/recipes/reviewed/improvements").status_code == 422
    review = api.operator.post(f"{path}/reviews", json={"decision": "false-alarm"}).json()
    assert (review["reviewer"], review["defective"], waiting()) == ("the operator", False, [])
    assert api.admin.post(f"{path}/reviews", json={"decision": "confirmed"}).status_code == 409
    assert api.operator.get(f"{path}/reviews").json() == {"reviews": [review]}
    assert api.line.get(path).json() == inspection

    job = api.admin.post("/recipes/reviewed/improvements", params={"wait": 100}).json()
    assert [each["id"] for each in job["result"]["left_out"]] == [inspection["id"]]
