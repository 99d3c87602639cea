import numpy as np
NAMES=dict(guess_luma=50,guess_chroma=18,guess_spill=.005,guess_shading=.05,guess_folds=2,
 luma=4,chroma=4,spill=.02,shading=.005,folds=.1,backdrop_spread=1.5,backdrop_reach=.25,person_reach=.5,
 backdrop_prior=.04,person_prior=.02,low=.75,high=.5,high_margin=.02,backdrop_limit=.075,backdrop_ramp=4,person_ramp=16,
 overshoot=.05,smoothing=.6,luma_noise=15,clear=1,edge_b=.25,tf=.8,tfo=.8,tfv=.765,tfi=.7,tfd=.5,wi=.5,wd=.4,pb=.1,po=.02,pe=.0025,pi=.025,pd=.3,pv=.001)
TUNING=np.zeros(1,[(k,'f4') for k in NAMES]+[(k,'f4',8) for k in ('backdrop_weight','person_weight','person_limit','bias')])
def setup(o):
    for k in NAMES: TUNING[k]=o[k]
    TUNING['backdrop_weight']=[0,o['clear'],1,o['edge_b'],o['edge_b'],0,0,0]
    TUNING['person_weight']=[0,0,1,1,1,o['wi'],o['wd'],0]
    TUNING['person_limit']=[1,1,o['tfo'],o['tfv'],o['tf'],o['tfi'],o['tfd'],1]
    TUNING['bias']=[0,-o['pb'],-o['po'],o['pv'],o['pe'],o['pi'],o['pd'],0]
setup(NAMES)
