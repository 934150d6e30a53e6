; One page with nothing mapped around it. An intrinsic that accesses any other memory faults.
module asm ".section .window,\22aw\22,%nobits; .zero 4096"
