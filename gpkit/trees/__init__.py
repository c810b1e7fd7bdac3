"""Trees as postfix arrays: generate, vary, evaluate, differentiate, simplify."""
