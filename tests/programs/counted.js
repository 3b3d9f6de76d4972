// SPDX-License-Identifier: GPL-2.0 OR MIT
// For node --allow-natives-syntax: the optimised code of counted() is called 1,000 times.
function counted(n) {
	return n * 3 + 1;
}

function loop(count) {
	for (let n = 0; n < count; n++)
		counted(n);
}

// An optimised loop would inline its callee.
%NeverOptimizeFunction(loop);
%PrepareFunctionForOptimization(counted);
loop(5);
%OptimizeFunctionOnNextCall(counted);
loop(1000);
