def judge(input, output):
    return "good" in output
