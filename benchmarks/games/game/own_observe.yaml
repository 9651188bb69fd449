defaults: [flappy]
kind: own_observe
name: own_observe
